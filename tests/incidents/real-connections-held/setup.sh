# shellcheck shell=bash
real_postgres
sql 'create table orders (id int)'
real_api
config reports --from-literal 'main.py=import os, time, psycopg2
held = []
while True:
    try:
        if len(held) < 1000:
            held.append(psycopg2.connect(os.environ["DATABASE_URL"]))
            continue
    except psycopg2.OperationalError:
        pass
    print("waiting", flush=True)
    time.sleep(0.5)'
real reports python:3 'command: [python3, /app/main.py], envFrom: [{secretRef: {name: db-login}}],
  volumeMounts: [{name: app, mountPath: /app}]' 'volumes: [{name: app, configMap: {name: reports}}]'
ready reports
logged reports waiting 1
visitor http://api:8000/orders
logged api '/orders HTTP/1.1" 500' 4
