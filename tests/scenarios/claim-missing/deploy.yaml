apiVersion: batch/v1
kind: Job
metadata:
  name: backup
spec:
  template:
    metadata:
      labels: {app: backup}
    spec:
      terminationGracePeriodSeconds: 1
      restartPolicy: Never
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: archive
      containers:
        - name: backup
          image: registry.lab:5000/app:v1
          command: [sh, -c, "ls /data"]
          volumeMounts:
            - name: data
              mountPath: /data
