apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 1
  progressDeadlineSeconds: 10
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      terminationGracePeriodSeconds: 1
      initContainers:
        - name: await-schema
          image: registry.lab:5000/app:v1
          command: [sh, -c, "echo waiting for schema $((40 + 2)); trap exit TERM; sleep 3600 & wait"]
      containers:
        - name: web
          image: registry.lab:5000/app:v1
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 1
