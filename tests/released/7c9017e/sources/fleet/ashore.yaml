name: shop
environments:
  prod:
    targets:
      only: {namespace: released-7c9017e-fleet}
steps:
  - name: settings
    manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {target: "{{stack.target}}"}}
