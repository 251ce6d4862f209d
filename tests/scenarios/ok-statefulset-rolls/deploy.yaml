apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  replicas: 3
  serviceName: db
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: db
          image: registry.lab:5000/app:v2
          command: [sh, -c, "sleep 9; exec serve"]
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 1
