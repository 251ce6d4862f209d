# shellcheck shell=bash
config code --from-literal 'server.js=require("express")().listen(8080)'
real web node:18 'args: [node, /app/server.js], volumeMounts: [{name: code, mountPath: /app}]' 'volumes: [{name: code, configMap: {name: code}}]'
crashed web
