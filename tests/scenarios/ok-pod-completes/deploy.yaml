apiVersion: v1
kind: Pod
metadata:
  name: check
spec:
  terminationGracePeriodSeconds: 1
  restartPolicy: Never
  containers:
    - name: check
      image: registry.lab:5000/app:v1
      command: [sh, -c, "sleep 2"]
