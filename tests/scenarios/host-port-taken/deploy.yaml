apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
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
          ports:
            - containerPort: 8080
              hostPort: 18473
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 1
