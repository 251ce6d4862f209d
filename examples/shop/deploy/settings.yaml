apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: shop
data:
  CURRENCY: EUR
---
apiVersion: v1
kind: Secret
metadata:
  name: db-login
  namespace: shop
stringData:
  user: shop
  password: only-an-example
