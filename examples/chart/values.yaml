replicas: 1
image:
  repository: registry.lab:5000/app
  tag: v1
# A shell command that runs before each upgrade.
migration: ""
