apiVersion: batch/v1
kind: Job
metadata:
  name: report
spec:
  template:
    metadata:
      labels: {app: report}
    spec:
      terminationGracePeriodSeconds: 1
      restartPolicy: Never
      schedulingGates:
        - name: example.com/approval
      containers:
        - name: report
          image: registry.lab:5000/app:v1
          command: [sh, -c, "true"]
