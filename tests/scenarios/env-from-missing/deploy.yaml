apiVersion: v1
kind: ConfigMap
metadata:
  name: common
data:
  REGION: eu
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
      initContainers:
        - name: enrol
          image: registry.lab:5000/app:v1
          command: [sh, -c, "true"]
          envFrom:
            - configMapRef:
                name: common
            - configMapRef:
                name: fleet
      containers:
        - name: agent
          image: registry.lab:5000/app:v1
