# shellcheck shell=bash
config api --from-literal 'main.py=def app(environ, start):
    start("200 OK", [])
    return [b"ok"]'
real_server api python:3 8000 'command: [gunicorn, -b, ":8000", --access-logfile, "-", "main:app"], workingDir: /app,
  resources: {limits: {memory: 96Mi}}, volumeMounts: [{name: app, mountPath: /app}]' 'volumes: [{name: app, configMap: {name: api}}]'
# With cgroup v2 the kernel may kill the whole container, so the signal is sent in its place.
for booted in 1 2 3; do
  logged api 'Booting worker' "$booted"
  # shellcheck disable=SC2016 # the pod's shell expands it
  k exec deployment/api -- sh -c 'kill -KILL $(cat /proc/1/task/1/children)'
done
logged api 'signal 9' 3
