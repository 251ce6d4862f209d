# shellcheck shell=bash
config api --from-literal 'main.py=def app(environ, start):
    start("200 OK", [])
    return [b"ok"]'
real_server api python:3 8000 'command: [gunicorn, -b, ":8000", --access-logfile, "-", --max-requests, "2", "main:app"], workingDir: /app,
  resources: {limits: {memory: 96Mi}}, volumeMounts: [{name: app, mountPath: /app}]' 'volumes: [{name: app, configMap: {name: api}}]'
visitor http://api:8000/
logged api 'Worker exiting' 3
