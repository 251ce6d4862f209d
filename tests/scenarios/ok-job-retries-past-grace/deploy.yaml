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
      restartPolicy: OnFailure
      volumes:
        - name: state
          emptyDir: {}
      containers:
        - name: migrate
          image: registry.lab:5000/app:v1
          command: [sh, -c, "echo >>/state/tries; test $(wc -l </state/tries) -gt 3"]
          volumeMounts:
            - name: state
              mountPath: /state
