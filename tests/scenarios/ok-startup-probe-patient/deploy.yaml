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
          command: [sh, -c, "sleep 36; exec serve"]
          startupProbe:
            httpGet: {port: 8080}
            periodSeconds: 2
            failureThreshold: 40
          livenessProbe:
            httpGet: {port: 8080}
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 1
