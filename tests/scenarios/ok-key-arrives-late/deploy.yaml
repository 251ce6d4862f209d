apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  mode: fast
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
          env:
            - name: REGION
              valueFrom:
                configMapKeyRef:
                  name: settings
                  key: region
      containers:
        - name: agent
          image: registry.lab:5000/app:v1
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 1
