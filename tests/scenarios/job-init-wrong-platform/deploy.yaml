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
        - name: fetch
          image: registry.lab:5000/app:foreign
      containers:
        - name: migrate
          image: registry.lab:5000/app:v1
          command: [sh, -c, "true"]
