# Ten requests a second, in the place of real users.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: customers
spec:
  selector:
    matchLabels: {app: customers}
  template:
    metadata:
      labels: {app: customers}
    spec:
      containers:
        - name: customers
          image: registry.lab:5000/app:v1
          command: [sh, -c, 'trap exit TERM; while sleep 0.1; do wget -qO- http://$API_SERVICE_HOST/cgi-bin/prices >/dev/null 2>&1 & done']
