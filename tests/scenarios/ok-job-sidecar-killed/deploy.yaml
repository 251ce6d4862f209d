apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
spec:
  template:
    metadata:
      labels: {app: migrate}
    spec:
      terminationGracePeriodSeconds: 1
      restartPolicy: Never
      initContainers:
        - name: proxy
          image: registry.lab:5000/app:v1
          command: [sh, -c, "exec sleep 3600"]
          restartPolicy: Always
      containers:
        - name: migrate
          image: registry.lab:5000/app:v1
          command: [sh, -c, "sleep 2"]
