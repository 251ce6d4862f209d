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
      command: [sh, -c, "echo $((3 + 4)) checks failed; exit 2"]
