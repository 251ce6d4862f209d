resources: [../base]
patches:
  - path: more-replicas.yaml
images:
  - name: registry.lab:5000/app
    newTag: v2
