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
        - name: seed
          image: registry.lab:5000/app:local-build
          imagePullPolicy: Never
      containers:
        - name: db
          image: registry.lab:5000/app:v1
