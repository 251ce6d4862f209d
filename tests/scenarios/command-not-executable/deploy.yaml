apiVersion: v1
kind: ConfigMap
metadata:
  name: scripts
data:
  ship.sh: |
   /bin/sh
    sleep 3600
---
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
        - name: scripts
          configMap:
            name: scripts
      containers:
        - name: agent
          image: registry.lab:5000/app:v1
        - name: shipper
          image: registry.lab:5000/app:v1
          command:
            - /scripts/ship.sh
          volumeMounts:
            - name: scripts
              mountPath: /scripts
