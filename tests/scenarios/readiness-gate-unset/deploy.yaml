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
      readinessGates:
        - conditionType: example.com/registered
      containers:
        - name: web
          image: registry.lab:5000/app:v1
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 1
