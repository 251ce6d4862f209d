# Certificates, secrets, policy and identity. docs/health.md describes the format.

# cert-manager. After a failed issuance it waits for an hour.
- group: cert-manager.io
  kinds: [Certificate]
  failed: '"Ready" in fails && "Issuing" in fails && conditions.Issuing.reason == "Failed"'
  degraded: ("Issuing" in fails && conditions.Issuing.reason == "Failed") || conditions.Ready.reason == "Expired"
  ready: '"Ready" in holds'
  message: '"Issuing" in fails ? conditions.Issuing.message : ""'
- group: cert-manager.io
  kinds: [CertificateRequest]
  failed: '"Denied" in holds || "InvalidRequest" in holds || conditions.Ready.reason in ["Failed", "Denied"]'
  ready: '"Ready" in holds'
- group: cert-manager.io
  kinds: [Issuer, ClusterIssuer]
  ready: '"Ready" in holds'

# trust-manager
- group: trust.cert-manager.io
  kinds: [Bundle]
  ready: '"Synced" in holds'

# External Secrets. syncedResourceVersion starts with the generation of the last sync that succeeded.
- group: external-secrets.io
  kinds: [ExternalSecret, PushSecret]
  observed: >-
    !("Ready" in holds) || !has(status.syncedResourceVersion)
    || status.syncedResourceVersion.startsWith(string(object.metadata.?generation.orValue(1)) + "-")
    || spec.refreshPolicy == "CreatedOnce"
    || (spec.?refreshPolicy.orValue("") != "OnChange" && spec.refreshInterval.matches("^(0+[a-z]*)+$"))
  resting: >-
    "Ready" in holds && !status.syncedResourceVersion.startsWith(string(object.metadata.generation) + "-")
  ready: '"Ready" in holds'
  note: it is synced only once, so the latest change may not reach its Secret
- group: external-secrets.io
  kinds: [ClusterExternalSecret]
  degraded: size(status.failedNamespaces) > 0
  ready: '"Ready" in holds'
  message: >-
    status.failedNamespaces.map(failed, failed["namespace"] + ": " + failed.?reason.orValue("failed"))
- group: external-secrets.io
  kinds: [SecretStore, ClusterSecretStore]
  ready: '"Ready" in holds'
- group: generators.external-secrets.io
  configuration: true

# Sealed Secrets
- group: bitnami.com
  kinds: [SealedSecret]
  failed: '"Synced" in fails'
  ready: '"Synced" in holds'

# Vault Secrets Operator. Older releases write no conditions.
- group: secrets.hashicorp.com
  kinds: [VaultStaticSecret, VaultDynamicSecret, VaultPKISecret]
  observed: >-
    size(fails) > 0 || status.valid == false || !has(status.lastGeneration)
    || status.lastGeneration >= object.metadata.generation
  degraded: '"SecretSynced" in fails || "Ready" in fails || "Healthy" in fails || status.valid == false'
  ready: '"SecretSynced" in holds || status.valid || status.lastGeneration > 0'
- group: secrets.hashicorp.com
  kinds: [VaultAuth, VaultConnection]
  degraded: status.valid == false
  ready: status.valid

# Secrets Store CSI Driver
- group: secrets-store.csi.x-k8s.io
  configuration: true

# Kyverno
- group: kyverno.io
  kinds: [ClusterPolicy, Policy]
  stale: [ready]
  ready: '"Ready" in holds || (!("Ready" in conditions) && status.ready)'
- group: kyverno.io
  kinds: [CleanupPolicy, ClusterCleanupPolicy, PolicyException]
  configuration: true

# Gatekeeper. Each of its pods reports by itself. Violations are other objects' trouble.
- group: templates.gatekeeper.sh
  observed: &gatekeeper-observed >-
    status.?byPod.orValue([]).all(pod,
    !has(pod.observedGeneration) || pod.observedGeneration >= object.metadata.generation)
  failed: &gatekeeper-errors status.byPod.exists(pod, size(pod.?errors.orValue([])) > 0)
  ready: status.created
  message: &gatekeeper-message >-
    status.byPod.filter(pod, size(pod.?errors.orValue([])) > 0).map(pod, pod.errors[0].message)
- group: constraints.gatekeeper.sh
  observed: *gatekeeper-observed
  degraded: *gatekeeper-errors
  ready: size(status.byPod) > 0 && status.byPod.all(pod, pod.enforced)
  message: *gatekeeper-message
- group: config.gatekeeper.sh
  configuration: true
- group: mutations.gatekeeper.sh
  configuration: true
  degraded: *gatekeeper-errors
  message: *gatekeeper-message

# Keycloak. HasErrors also carries warnings, but is then false.
- group: k8s.keycloak.org
  kinds: [Keycloak]
  degraded: '"HasErrors" in holds'
  resting: spec.instances == 0
  ready: '"Ready" in holds && !("RollingUpdate" in holds)'
  note: scaled to zero
- group: k8s.keycloak.org
  kinds: [KeycloakRealmImport]
  degraded: '"HasErrors" in holds'
  progressing: '"Started" in holds'
  ready: '"Done" in holds'
