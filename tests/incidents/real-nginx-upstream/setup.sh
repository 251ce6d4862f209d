# shellcheck shell=bash
app backend --port 8080
config site --from-literal 'default.conf=server { listen 80; location / { proxy_pass http://bakend:8080; } }'
real web nginx:1 'volumeMounts: [{name: site, mountPath: /etc/nginx/conf.d}]' 'volumes: [{name: site, configMap: {name: site}}]'
ready backend
crashed web
