# yaml-language-server: $schema=../../docs/stack.schema.json
name: store
namespace: store
vars: {migration: echo the schema is up to date}
environments:
  dev: {context: lab}
steps:
  - name: database
    helm: {chart: ../chart, release: db, set: {replicas: 1}}
  - name: address
    state: fetched
    resource: service/db
    save: db
  - name: migrate
    manifest: migrate.yaml.hb
    when: db.found
  - name: web
    kustomize: ../kustomize/prod
    wait_for: {kind: Pod, selector: app=web, for: condition=Ready, timeout: 60s}
  - name: old-worker
    state: absent
    resource: deployment/worker
