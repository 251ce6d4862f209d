apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      terminationGracePeriodSeconds: 120
      containers:
        - name: web
          image: registry.lab:5000/app:v1
          command: [sh, -c, "exec sleep 3600"]
