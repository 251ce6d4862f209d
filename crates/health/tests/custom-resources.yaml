# How a custom resource is judged. `conditions` maps each type to its status; generation is 2.

# By convention
- {kind: example.com/Widget, conditions: {Ready: "True"}, is: ready}
- {kind: example.com/Widget, conditions: {Available: "True"}, is: ready}
- {kind: example.com/Widget, conditions: {Ready: "False"}, is: waiting}
- {kind: example.com/Widget, conditions: {Ready: "True", Reconciling: "True"}, is: waiting}
- {kind: example.com/Widget, conditions: {Ready: "False", Stalled: "True"}, is: stalled}
- {kind: example.com/Widget, conditions: {Ready: "True"}, status: {observedGeneration: 1}, is: waiting}
- {kind: example.com/Widget, conditions: {Ready: "True"}, status: {observedGeneration: "1"}, is: waiting}
- {kind: example.com/Widget, conditions: {Ready: "True"}, status: {observedGeneration: "2"}, is: ready}
- {kind: example.com/Widget, status: {size: 3}, is: unknown}
- {kind: example.com/Widget, is: unreported}

# Shipped rules
- {kind: cert-manager.io/Certificate, conditions: {Ready: "True"}, is: ready}
- {kind: cert-manager.io/Certificate, conditions: {Ready: "False", Issuing: "True"}, is: waiting}
- {kind: cert-manager.io/Certificate, is: stalled,
   status: {conditions: [{type: Ready, status: "False"}, {type: Issuing, status: "False", reason: Failed}]}}
- {kind: external-secrets.io/ExternalSecret, conditions: {Ready: "True"}, is: ready}
- {kind: external-secrets.io/ExternalSecret, conditions: {Ready: "False"}, is: waiting}
- {kind: bitnami.com/SealedSecret, conditions: {Synced: "True"}, is: ready}
- {kind: bitnami.com/SealedSecret, conditions: {Synced: "False"}, is: stalled}
- {kind: argoproj.io/Rollout, status: {phase: Healthy, observedGeneration: "2"}, is: ready}
- {kind: argoproj.io/Rollout, status: {phase: Healthy, observedGeneration: "1"}, is: waiting}
- {kind: argoproj.io/Rollout, status: {phase: Progressing}, is: waiting}
- {kind: argoproj.io/Rollout, status: {phase: Degraded}, is: stalled}
- {kind: source.toolkit.fluxcd.io/HelmRepository, spec: {type: oci}, is: ready}
- {kind: helm.toolkit.fluxcd.io/HelmRelease, conditions: {Ready: "True"}, is: ready}
- {kind: helm.toolkit.fluxcd.io/HelmRelease, conditions: {Ready: "Unknown"}, is: waiting}
- {kind: kustomize.toolkit.fluxcd.io/Kustomization, spec: {suspend: true}, conditions: {Ready: "False"}, is: ready}
- {kind: kustomize.toolkit.fluxcd.io/Kustomization, conditions: {Stalled: "True"}, is: stalled}
- {kind: gateway.networking.k8s.io/Gateway, conditions: {Accepted: "True", Programmed: "True"}, is: ready}
- {kind: gateway.networking.k8s.io/Gateway, conditions: {Accepted: "False"}, is: stalled}
- {kind: gateway.networking.k8s.io/HTTPRoute, status: {parents: [{conditions: [{type: Accepted, status: "True"}]}]}, is: ready}
- {kind: gateway.networking.k8s.io/HTTPRoute, is: waiting,
   status: {parents: [{conditions: [{type: Accepted, status: "True"}, {type: ResolvedRefs, status: "False"}]}]}}
- {kind: monitoring.coreos.com/Prometheus, conditions: {Available: "True", Reconciled: "True"}, is: ready}
- {kind: monitoring.coreos.com/Prometheus, conditions: {Available: Degraded, Reconciled: "True"}, is: waiting}
- {kind: monitoring.coreos.com/ServiceMonitor, is: ready}
- {kind: postgresql.cnpg.io/Cluster, spec: {instances: 3}, conditions: {Ready: "True"}, status: {readyInstances: 3}, is: ready}
- {kind: postgresql.cnpg.io/Cluster, spec: {instances: 3}, conditions: {Ready: "True"}, status: {readyInstances: 1}, is: waiting}
- {kind: pkg.crossplane.io/Provider, conditions: {Installed: "True", Healthy: "False"}, is: waiting}
- {kind: s3.aws.upbound.io/Bucket, spec: {forProvider: {}}, conditions: {Ready: "True", Synced: "False"}, is: waiting}
- {kind: s3.aws.upbound.io/Bucket, spec: {forProvider: {}}, conditions: {Ready: "True", Synced: "True"}, is: ready}
- {kind: aws.upbound.io/ProviderConfig, is: ready}
- {kind: keda.sh/ScaledObject, conditions: {Ready: "True", Active: "False"}, is: ready}
- {kind: keda.sh/ScaledObject, conditions: {Ready: "False"}, is: waiting}
- {kind: serving.knative.dev/Service, conditions: {Ready: Unknown}, is: waiting}
- {kind: serving.knative.dev/Service, conditions: {Ready: "False"}, is: stalled}
