apiVersion: v1
kind: Service
metadata:
  name: db
spec:
  selector: {app: db}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: db
spec:
  replicas: 1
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
          command: [sh, -c, "sleep 8; exec serve"]
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 1
---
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
      initContainers:
        - name: proxy
          image: registry.lab:5000/app:v1
          command: [sh, -c, "timeout 2 wget -qO- http://$DB_SERVICE_HOST || exit 1; trap exit TERM; sleep 3600 & wait"]
          restartPolicy: Always
      containers:
        - name: web
          image: registry.lab:5000/app:v1
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 1
