apiVersion: apps/v1
kind: ReplicaSet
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
        - name: worker
          image: registry.lab:5000/app:v1
          command: [sh, -c, "echo skipping plugin thumbnails: exec format error; sleep 1; echo queue $((40 + 2)) is gone; exit 1"]
