# shellcheck shell=bash
secret db --from-literal password=Vq8sLm2xTr
secret api --from-literal url=postgres://postgres:Hn5cWz7kPd@db/postgres
real db postgres:15 'env: [{name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}],
  readinessProbe: {tcpSocket: {port: 5432}, periodSeconds: 1}'
service db 'selector: {app: db}, ports: [{port: 5432}]'
ready db
endpoints db
real api shop:1 'command: [python3, migrate.py], env: [{name: DATABASE_URL, valueFrom: {secretKeyRef: {name: api, key: url}}}]'
crashed api
