name: shop
vars: {edition: "1"}
environments:
  dev: {vars: {tier: dev}}
  prod: {vars: {tier: prod}}
steps:
  - name: settings
    manifest:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: settings}
      data: {edition: "{{edition}}", tier: "{{tier}}", login: "{{db_password}}"}
  - name: cache
    helm: {chart: chart, release: cache, set: {edition: "{{edition}}"}}
