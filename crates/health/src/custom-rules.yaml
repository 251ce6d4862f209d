# The first rule that matches an object is used. docs/health.md describes the format.

# cert-manager
- group: cert-manager.io
  kinds: [Certificate]
  ready: '"Ready" in holds'
  failed: '"Ready" in fails && "Issuing" in fails && conditions.Issuing.reason == "Failed"'
- group: cert-manager.io
  kinds: [Issuer, ClusterIssuer]
  ready: '"Ready" in holds'

# External Secrets
- group: external-secrets.io
  kinds: [ExternalSecret, ClusterExternalSecret, PushSecret, SecretStore, ClusterSecretStore]
  ready: '"Ready" in holds'

# Sealed Secrets
- group: bitnami.com
  kinds: [SealedSecret]
  ready: '"Synced" in holds'
  failed: '"Synced" in fails'

# Argo Rollouts. A pause is a step that the user asked for.
- group: argoproj.io
  kinds: [Rollout]
  ready: object.status.phase in ["Healthy", "Paused"]
  failed: object.status.phase == "Degraded"

# Flux. An OCI HelmRepository, an Alert and a Provider are never reconciled.
- group: source.toolkit.fluxcd.io
  kinds: [HelmRepository]
  ready: '"Ready" in holds || object.spec.type == "oci" || object.spec.suspend'
  failed: '"Stalled" in holds'
- group: notification.toolkit.fluxcd.io
  kinds: [Alert, Provider]
  ready: '!("Ready" in fails)'
- group: "*.toolkit.fluxcd.io"
  ready: '("Ready" in holds && !("Reconciling" in holds)) || object.spec.suspend'
  failed: '"Stalled" in holds'

# Gateway API
- group: gateway.networking.k8s.io
  kinds: [GatewayClass]
  ready: '"Accepted" in holds'
- group: gateway.networking.k8s.io
  kinds: [Gateway]
  ready: '"Programmed" in holds'
  failed: '"Accepted" in fails'
- group: gateway.networking.k8s.io
  kinds: [HTTPRoute, GRPCRoute, TLSRoute, TCPRoute, UDPRoute]
  ready: >-
    size(object.status.parents) > 0 && object.status.parents.all(parent,
    parent.conditions.exists(c, c.type == "Accepted" && c.status == "True"
    && (!has(c.observedGeneration) || c.observedGeneration >= object.metadata.generation))
    && !parent.conditions.exists(c, c.type == "ResolvedRefs" && c.status == "False"))

# Prometheus Operator. Its configuration kinds get a status only behind a feature gate.
- group: monitoring.coreos.com
  kinds: [Prometheus, PrometheusAgent, Alertmanager, ThanosRuler]
  ready: '("Available" in holds && "Reconciled" in holds) || object.spec.paused'
  failed: '"Reconciled" in fails'
- group: monitoring.coreos.com
  ready: "true"

# CloudNativePG
- group: postgresql.cnpg.io
  kinds: [Cluster]
  ready: >-
    ("Ready" in holds && object.status.readyInstances == object.spec.instances) || "cnpg.io/hibernation" in holds
- group: postgresql.cnpg.io
  kinds: [Backup]
  ready: object.status.phase == "completed"
  failed: object.status.phase == "failed"
- group: postgresql.cnpg.io
  kinds: [Database, Publication, Subscription]
  ready: object.status.applied
- group: postgresql.cnpg.io
  ready: "true"

# Crossplane. Managed resources have `forProvider`; the other kinds of a provider are configuration.
- group: pkg.crossplane.io
  kinds: [Provider, Configuration, Function]
  ready: '"Installed" in holds && "Healthy" in holds'
- group: apiextensions.crossplane.io
  kinds: [CompositeResourceDefinition]
  ready: '"Established" in holds'
- group: "*.crossplane.io"
  ready: &managed '!has(object.spec) || !has(object.spec.forProvider) || ("Ready" in holds && "Synced" in holds)'
- group: "*.upbound.io"
  ready: *managed

# KEDA
- group: keda.sh
  kinds: [ScaledObject, ScaledJob]
  ready: '"Ready" in holds || "Paused" in holds'
- group: keda.sh
  ready: "true"

# Knative. It keeps Ready at Unknown while it works, so False is a failure.
- group: serving.knative.dev
  ready: '"Ready" in holds'
  failed: '"Ready" in fails'
- group: eventing.knative.dev
  kinds: [Broker, Trigger]
  ready: '"Ready" in holds'
