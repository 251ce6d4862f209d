apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
spec:
  activeDeadlineSeconds: 8
  template:
    metadata:
      labels: {app: migrate}
    spec:
      terminationGracePeriodSeconds: 1
      restartPolicy: Never
      containers:
        - name: migrate
          image: registry.lab:5000/app:v1
          command: [sh, -c, "echo waiting for lock $((40 + 2)); trap exit TERM; sleep 3600 & wait"]
