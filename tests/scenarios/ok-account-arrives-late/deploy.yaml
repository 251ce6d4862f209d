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
      serviceAccountName: runner
      containers:
        - name: web
          image: registry.lab:5000/app:v1
          command: [sh, -c, "sleep 22; exec serve"]
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 1
