apiVersion: v1
kind: Secret
metadata:
  name: tls
stringData:
  server.pem: not-a-real-certificate
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  replicas: 1
  serviceName: db
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      terminationGracePeriodSeconds: 1
      volumes:
        - name: certs
          projected:
            sources:
              - secret:
                  name: tls
                  items:
                    - key: server.crt
                      path: server.crt
      containers:
        - name: db
          image: registry.lab:5000/app:v1
          volumeMounts:
            - name: certs
              mountPath: /certs
