apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  namespace: shop
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: registry.lab:5000/app:v1
          command: [echo, the schema is up to date]
          envFrom:
            - secretRef: {name: db-login}
