apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: web
      image: registry.lab:5000/app:v1
      command: [sh, -c, "head -c 4000000 /dev/zero >/tmp/cache; trap exit TERM; sleep 3600 & wait"]
      resources:
        limits:
          ephemeral-storage: 1Mi
      readinessProbe:
        httpGet: {port: 8080}
        periodSeconds: 1
