apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: agent
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      terminationGracePeriodSeconds: 1
      volumes:
        - name: journal
          hostPath:
            path: /no/such/journal
            type: Directory
      containers:
        - name: agent
          image: registry.lab:5000/app:v1
          volumeMounts:
            - name: journal
              mountPath: /journal
