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
      containers:
        - name: db
          image: registry.lab:5000/app:v1
          command: [sh, -c, "trap exit TERM; sleep 300 & wait; exec serve"]
          startupProbe:
            tcpSocket:
              port: 8080
            periodSeconds: 1
            failureThreshold: 3
