apiVersion: v1
kind: ResourceQuota
metadata:
  name: budget
spec:
  hard:
    pods: 1
