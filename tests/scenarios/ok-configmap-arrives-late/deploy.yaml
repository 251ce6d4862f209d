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
      volumes:
        - name: settings
          configMap:
            name: settings
      containers:
        - name: db
          image: registry.lab:5000/app:v1
          volumeMounts:
            - name: settings
              mountPath: /settings
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 1
