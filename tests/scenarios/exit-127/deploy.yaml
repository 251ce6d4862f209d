apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  replicas: 1
  serviceName: db
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      terminationGracePeriodSeconds: 1
      initContainers:
        - name: proxy
          image: registry.lab:5000/app:v1
          command: [sh, -c, "tunnel --listen 9000"]
          restartPolicy: Always
      containers:
        - name: db
          image: registry.lab:5000/app:v1
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 1
