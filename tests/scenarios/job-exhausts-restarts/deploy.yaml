apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
spec:
  backoffLimit: 1
  template:
    metadata:
      labels: {app: migrate}
    spec:
      terminationGracePeriodSeconds: 1
      restartPolicy: OnFailure
      containers:
        - name: migrate
          image: registry.lab:5000/app:v1
          command: [sh, -c, "sleep 2; echo table $((40 + 2)) is locked; exit 1"]
