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
      volumes:
        - name: state
          emptyDir: {}
      containers:
        - name: web
          image: registry.lab:5000/app:v1
          command: [sh, -c, "test -e /state/tried || { touch /state/tried; exit 1; }; sleep 35; exec serve"]
          volumeMounts:
            - name: state
              mountPath: /state
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 1
