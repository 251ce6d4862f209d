apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: registry.lab:5000/app:v1
          command: [sh, -c, {{quote migration}}]
          env:
            - {name: DB_HOST, value: {{quote db.object.spec.clusterIP}} }
