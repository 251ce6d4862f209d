# Databases and message brokers. docs/health.md describes the format.

# CloudNativePG. It has no observedGeneration, so the status is compared with the spec.
- group: postgresql.cnpg.io
  kinds: [Cluster]
  observed: >-
    status.?phase.orValue("Cluster in healthy state") != "Cluster in healthy state"
    || !has(status.image) || !has(spec.imageName) || status.image == spec.imageName
  failed: status.phase.contains("unrecoverable")
  degraded: >-
    !("cnpg.io/hibernation" in holds)
    && ("ContinuousArchiving" in fails || status.phase.matches("cannot|invalid|Unable|Failing over|failed"))
  resting: >-
    ("cnpg.io/hibernation" in holds && object.metadata.?annotations[?"cnpg.io/hibernation"].orValue("on") == "on")
    || (status.phase == "Waiting for user action" && status.readyInstances == spec.instances)
  ready: >-
    "Ready" in holds && status.?phase.orValue("Cluster in healthy state") == "Cluster in healthy state"
    && status.readyInstances == spec.instances && status.?instances.orValue(spec.instances) == spec.instances
    && object.metadata.?annotations[?"cnpg.io/hibernation"].orValue("off") != "on"
    && !("cnpg.io/hibernation" in holds)
  message: >-
    [status.phase == "Cluster in healthy state" ? "" : status.phase, status.?phaseReason.orValue(""),
    "ContinuousArchiving" in fails ? conditions.ContinuousArchiving.?message.orValue("WAL archiving fails") : "",
    string(status.?readyInstances.orValue(0)) + " of " + string(spec.instances) + " instances are ready"]
  note: hibernated, or waiting for a supervised switchover
- group: postgresql.cnpg.io
  kinds: [Backup]
  failed: status.phase == "failed"
  degraded: status.phase == "walArchivingFailing"
  ready: status.phase == "completed"
- group: postgresql.cnpg.io
  kinds: [Database, Publication, Subscription]
  degraded: status.applied == false
  ready: status.applied
- group: postgresql.cnpg.io
  configuration: true
  suspended: spec.suspend

# Zalando Postgres. It tries again at each resync.
- group: acid.zalan.do
  kinds: [postgresql]
  failed: status.PostgresClusterStatus == "Invalid"
  degraded: status.PostgresClusterStatus.endsWith("Failed")
  resting: spec.numberOfInstances == 0 && status.PostgresClusterStatus == "Running"
  ready: status.PostgresClusterStatus == "Running"
  message: status.PostgresClusterStatus
  note: scaled to zero
- group: acid.zalan.do
  configuration: true

# Crunchy Postgres. It counts pods for each set of instances, and names an unnamed set by its index.
- group: postgres-operator.crunchydata.com
  kinds: [PostgresCluster]
  suspended: spec.paused || spec.shutdown
  ready: >-
    size(status.instances) == size(spec.instances) && !("ProxyAvailable" in fails)
    && status.instances.all(set, set.?readyReplicas.orValue(0) == set.?replicas.orValue(0)
    && set.?updatedReplicas.orValue(0) == set.?replicas.orValue(0))
    && spec.instances.all(wanted, status.instances.exists(set,
    wanted.?name.orValue("") in ["", set.name] && set.?replicas.orValue(0) == wanted.?replicas.orValue(1)))
  message: >-
    status.instances.map(set, set.name + " has " + string(set.?readyReplicas.orValue(0)) + " of "
    + string(set.?replicas.orValue(0)) + " pods ready")
    + ["ProxyAvailable" in fails ? conditions.ProxyAvailable.?message.orValue("its proxy is not available") : ""]
  note: paused or shut down

# Percona. Its conditions are a log of the states that it has been in.
- group: "*.percona.com"
  kinds: [PerconaXtraDBCluster, PerconaServerMongoDB, PerconaServerMySQL, PerconaPGCluster]
  degraded: status.state == "error"
  resting: status.state == "paused" && spec.pause
  ready: status.state == "ready" && !spec.?pause.orValue(false)
  message: 'has(status.messages) ? status.messages : status.message'
  stale: [conditions]

# MariaDB. A failed job is Complete too, and a schedule is not Complete before its first run.
- group: k8s.mariadb.com
  kinds: [Backup, PhysicalBackup, Restore, SqlJob]
  suspended: spec.schedule.suspend
  failed: conditions.Complete.reason == "JobFailed"
  degraded: conditions.Complete.reason in ["CronJobFailed", "Failed"]
  resting: conditions.Complete.reason in ["CronJobScheduled", "JobSuspended"]
  progressing: conditions.Complete.reason in ["JobRunning", "CronJobRunning"]
  ready: '"Complete" in holds'
  message: conditions.Complete.message
  note: suspended, or waiting for its schedule
- group: k8s.mariadb.com
  suspended: spec.suspend
  ready: '"Ready" in holds'

# MongoDB Community. It retries from Failed.
- group: mongodbcommunity.mongodb.com
  kinds: [MongoDBCommunity]
  observed: >-
    status.?phase.orValue("") != "Running" || (status.?version.orValue(spec.version) == spec.version
    && status.?currentMongoDBMembers.orValue(spec.members) == spec.members)
  degraded: status.phase == "Failed"
  ready: status.phase == "Running"

# Opstree Redis. Only a cluster reports a state.
- group: redis.redis.opstreelabs.in
  kinds: [RedisCluster]
  degraded: status.state == "Failed"
  ready: status.state == "Ready"
- group: redis.redis.opstreelabs.in
  configuration: true

# Altinity ClickHouse
- group: "*.altinity.com"
  kinds: [ClickHouseInstallation, ClickHouseKeeperInstallation]
  suspended: string(spec.suspend).matches("(?i)^(yes|true|on|1)$")
  failed: status.status == "Aborted"
  resting: status.status == "Completed" && string(spec.stop).matches("(?i)^(yes|true|on|1)$")
  ready: status.status == "Completed"
  message: 'status.status == "Aborted" ? status.errors[0] : ""'
  note: stopped or suspended
- group: clickhouse.altinity.com
  configuration: true

# Strimzi. It reports trouble as NotReady, which on a new cluster means only Creating.
- group: kafka.strimzi.io
  kinds: [KafkaNodePool]
  configuration: true
- group: kafka.strimzi.io
  kinds: [KafkaRebalance]
  degraded: '"NotReady" in holds'
  resting: '"ProposalReady" in holds || "Stopped" in holds || "ReconciliationPaused" in holds'
  progressing: '"PendingProposal" in holds || "Rebalancing" in holds'
  ready: '"Ready" in holds'
  note: stopped, or its proposal waits for approval
- group: kafka.strimzi.io
  suspended: object.metadata.annotations["strimzi.io/pause-reconciliation"] == "true"
  degraded: >-
    ("NotReady" in holds && conditions.NotReady.?reason.orValue("") != "Creating")
    || status.connectorStatus.connector.state == "FAILED"
    || status.connectorStatus.tasks.exists(task, task.state == "FAILED")
  resting: '"ReconciliationPaused" in holds || status.connectorStatus.connector.state in ["PAUSED", "STOPPED"]'
  ready: '"Ready" in holds'
  note: paused

# RabbitMQ. NoWarnings is advice. The topology kinds follow the general rule.
- group: rabbitmq.com
  kinds: [RabbitmqCluster]
  suspended: object.metadata.labels["rabbitmq.com/pauseReconciliation"] == "true"
  degraded: '"ReconcileSuccess" in fails'
  resting: spec.replicas == 0
  ready: '"AllReplicasReady" in holds && "ClusterAvailable" in holds'
  note: paused, or scaled to zero
