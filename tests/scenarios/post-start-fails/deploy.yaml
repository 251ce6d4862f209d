apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 1
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: registry.lab:5000/app:v1
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 1
        - name: cache
          image: registry.lab:5000/app:v1
          command: [sh, -c, "trap exit TERM; sleep 3600 & wait"]
          lifecycle:
            postStart:
              exec:
                command: [sh, -c, "echo cannot warm the cache; exit 3"]
