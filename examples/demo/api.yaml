# A tiny API on BusyBox. Its readiness probe asks for /, which works even when /cgi-bin/prices does not.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 2
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
        - name: api
          image: registry.lab:5000/app:v1
          env:
            - name: PRICES
              value: /etc/shop/prices.json
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {port: http}
            periodSeconds: 1
          lifecycle:
            preStop: {sleep: {seconds: 2}}
          volumeMounts:
            - {name: program, mountPath: /www/cgi-bin}
            - {name: data, mountPath: /etc/shop}
      volumes:
        - {name: program, configMap: {name: program, defaultMode: 0555}}
        - {name: data, configMap: {name: data}}
---
apiVersion: v1
kind: Service
metadata:
  name: api
spec:
  selector: {app: api}
  ports:
    - {port: 80, targetPort: http}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: data
data:
  prices.json: '{"rope": 12, "anchor": 90}'
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: program
data:
  prices: |
    #!/bin/sh
    status=200
    body=$(cat "$PRICES" 2>&1) || { status=500; echo "ERROR ${body#cat: }" >&2; body=; }
    printf 'Status: %s\r\n\r\n%s\n' "$status" "$body"
    echo "$REMOTE_ADDR - - [$(date '+%d/%b/%Y:%T %z')] \"GET /prices HTTP/1.1\" $status ${#body}" >&2
