# shellcheck shell=bash
real_server web nginx:1 80 'livenessProbe: {httpGet: {port: 8080}, initialDelaySeconds: 6, periodSeconds: 2, timeoutSeconds: 5}'
sees 1 "$CONTAINERS | .restartCount > 0 and .ready" pods -l app=web
