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
      initContainers:
        - name: prepare
          image: registry.lab:5000/app:v1
          command: [sh, -c, "touch /tmp/prepare; /tmp/prepare"]
      containers:
        - name: web
          image: registry.lab:5000/app:v1
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 1
