# shellcheck shell=bash
real_server web nginx:1 80 'livenessProbe: {httpGet: {port: 80}, initialDelaySeconds: 600}'
k exec deployment/web -- kill -QUIT 1 || true # the container may end first
sees 1 "$CONTAINERS | .restartCount > 0 and .ready" pods -l app=web
ready web
