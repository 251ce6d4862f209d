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
      containers:
        - name: app
          image: registry.lab:5000/app:v1
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 1
          envFrom:
            - configMapRef: {name: settings}
