apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 1
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      terminationGracePeriodSeconds: 1
      imagePullSecrets:
        - name: unused-login
      volumes:
        - name: extras
          projected:
            sources:
              - secret: {name: extras, optional: true}
      containers:
        - name: web
          image: registry.lab:5000/app:v1
          command: [sh, -c, "sleep 34; exec serve"]
          env:
            - name: TOKEN
              valueFrom:
                secretKeyRef: {name: tokens, key: api, optional: true}
          envFrom:
            - configMapRef: {name: overrides, optional: true}
          volumeMounts:
            - name: extras
              mountPath: /extras
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 1
