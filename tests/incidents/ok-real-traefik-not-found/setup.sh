# shellcheck shell=bash
app catalog --port 8080
# shellcheck disable=SC2016 # the backticks are Traefik's
config routes --from-literal 'routes.yaml=http:
  routers: {shop: {rule: "PathPrefix(`/`)", service: catalog}}
  services: {catalog: {loadBalancer: {servers: [{url: "http://catalog:8080"}]}}}'
ready catalog
real_server edge traefik:3 8000 'args: ["--entrypoints.web.address=:8000", --providers.file.filename=/routes/routes.yaml, --accesslog,
  --global.checknewversion=false], volumeMounts: [{name: routes, mountPath: /routes}]' 'volumes: [{name: routes, configMap: {name: routes}}]'
visitor http://edge:8000/wp-login.php
logged edge '" 404 ' 5
