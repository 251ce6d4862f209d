# How a custom resource is judged. Every status in these tables is model-written.
# Cases are listed by group/Kind. The object is shop/it, at generation 2.
#
#   conditions    by type: "STATUS[@observedGeneration] [reason] [message]", here or anywhere in `status`
#   since         when the conditions last changed; a field that ends in Time is an offset from now too
#   changed       when the spec was last written
#   deploying     it is judged in a deploy, not by `status`; `overdue` is at the timeout
#   subresource   false if its kind declares no status
#   beside, rule  other objects in the snapshot; a rule of the user's
#   is            healthy, resting, neutral, progressing, degraded, stalled, unknown or unreported
#   says          part of the cause or the note; `quotes` is part of the evidence; `omits` is in neither

example.com/ByConditions:
- {is: unreported}
- {is: unreported, status: {observedGeneration: -1}}
- {is: unknown, status: {size: 3}}
- {is: unknown, conditions: {Degraded: False}}
- {is: healthy, conditions: {Ready: True}}
- {is: healthy, conditions: {Available: True}}
- {is: healthy, conditions: [{type: Ready, status: true}]}
- {is: healthy, conditions: [{type: Ready, status: "False"}, {type: Ready, status: "True"}]}
- {is: healthy, conditions: {Ready: True, Degraded: False, NoErrors: True, Active: False}}
- {is: healthy, conditions: {Available: True, Progressing: True NewReplicaSetAvailable}}
- {is: healthy, conditions: {Ready: True, Progressing: True}}
- {is: healthy, conditions: {Reconciling: False}}
- {is: healthy, conditions: {Synced: True}}
- {is: healthy, conditions: {Succeeded: True}}
- {is: healthy, conditions: {Initialized: True, Deployed: True}}
- {is: progressing, conditions: {Available: True, Progressing: True ReplicaSetUpdated}}
- {is: progressing, conditions: {Ready: True, Reconciling: True}}
- {is: progressing, conditions: {Ready: Unknown}}
- {is: progressing, conditions: {Ready: False Creating}, since: -1m}
- {is: progressing, conditions: {Ready: False Broken}, deploying: true}
- {is: progressing, conditions: {Succeeded: Unknown Running}}
- {is: progressing, conditions: {Complete: False Running}}
- {is: progressing, conditions: {Ready: False Creating}, since: -1h, changed: -1m}
- {is: degraded, conditions: {Ready: False Creating}, since: -6m}
- {is: degraded, conditions: {Ready: False Broken no quota}, says: no quota}
- {is: degraded, conditions: {Ready: False ReconcileFailed, Reconciling: True}}
- {is: degraded, conditions: {Available: True, Degraded: True Lost one member is down}, says: one member is down}
- {is: degraded, conditions: {Ready: True, Synced: False ReconcileError access denied}, says: access denied}
- {is: degraded, conditions: {Ready: False Creating, Synced: False ReconcileError access denied}, says: access denied}
- {is: degraded, conditions: {Healthy: False}}
- {is: degraded, conditions: {Reconciled: False}}
- {is: degraded, conditions: {Error: True Oops no route}, deploying: true, says: no route}
- {is: degraded, conditions: {Deployed: True, ReleaseFailed: True UpgradeError bad chart}, says: bad chart}
- {is: degraded, conditions: {Ready: True, Failed: True}}
- {is: stalled, conditions: {Ready: False, Stalled: True Invalid bad size}, says: bad size}
- {is: stalled, conditions: {Failed: True}}
- {is: stalled, conditions: {Succeeded: False Failed step 2 exited}, says: step 2 exited}
- {is: stalled, conditions: {Available: True, Progressing: False ProgressDeadlineExceeded too slow}, says: too slow}
- {is: resting, conditions: {Ready: False, Paused: True}}
- {is: resting, conditions: {Ready: True, Synced: False ReconcilePaused}}
- {is: resting, spec: {suspend: true}, conditions: {Ready: False}, status: {observedGeneration: 1}, says: suspended}
- {is: resting, spec: {paused: true}}
- {is: healthy, spec: {paused: false}, conditions: {Ready: True}}
- {is: progressing, spec: {suspend: true}, metadata: {labels: {kueue.x-k8s.io/queue-name: q}}, deploying: true}
- {is: healthy, status: {ancestors: [{ancestorRef: {name: edge}, conditions: {Accepted: True}}]}}
- {is: degraded, status: {ancestors: [{ancestorRef: {name: edge}, conditions: {Accepted: False Invalid bad CIDR}}]},
   says: "ancestor Gateway/edge: bad CIDR"}
- {is: healthy, status: {ancestors: [{ancestorRef: {name: old}, conditions: {Accepted: False@1}},
   {ancestorRef: {name: edge}, conditions: {Accepted: True@2}}]}}
- {is: progressing, status: {ancestors: [{ancestorRef: {name: edge}, conditions: {Accepted: True@1}}]}}
- {is: degraded, spec: {parentRefs: [{name: a}, {name: b}]}, says: Gateway/b has not answered,
   status: {parents: [{parentRef: {name: a}, conditions: {Accepted: True}}]}}

example.com/ByPhase:
- {is: healthy, status: {phase: Running}}
- {is: healthy, status: {state: READY}}
- {is: healthy, status: {ready: true}}
- {is: healthy, spec: {replicas: 2}, status: {readyReplicas: 2}}
- {is: progressing, spec: {replicas: 2}, status: {phase: Running, readyReplicas: 1}}
- {is: progressing, status: {phase: Pending}, says: phase Pending}
- {is: progressing, status: {state: in-progress}}
- {is: progressing, status: {phase: Upgrading}, conditions: {Ready: True}}
- {is: degraded, status: {phase: Running}, conditions: {Ready: False}}
- {is: degraded, status: {state: error, message: disk full}, says: disk full}
- {is: degraded, status: {phase: NotReady}}
- {is: degraded, status: {phase: CreateFailed}}
- {is: degraded, status: {phase: Running, health: {status: Degraded}}}
- {is: stalled, status: {phase: Failed, reason: no such bucket}, says: no such bucket}
- {is: resting, status: {phase: Suspended}}
- {is: unknown, status: {phase: Purple}}

example.com/ByContradiction:
- {is: degraded, status: {phase: Running}, conditions: {PodsHealthy: False Crashing two pods crash}, says: two pods crash}
- {is: progressing, status: {phase: Running}, conditions: {PodsHealthy: False Progressing}}
- {is: unknown, conditions: {Ready: True, PodsHealthy: False}, deploying: true}
- {is: unknown, conditions: {Ready: True, example.com/dns-ready: False}}
- {is: unknown, conditions: {Ready: True, Archiving: False UploadFailed}}
- {is: unknown, conditions: {Ready: True, NodesNotReady: True}}
- {is: unknown, conditions: {Complete: True JobFailed}}
- {is: unknown, conditions: {Ready: True}, status: {shards: [{phase: Running}, {phase: Failed}]}}
- {is: unknown, conditions: {Ready: True}, status: {components: {cache: Degraded}}}
- {is: unknown, status: {phase: Running, proxy: {conditions: {Ready: False}}}}
- {is: unknown, status: {phase: Running, proxy: {replicas: 2, readyReplicas: 1}}}
- {is: unknown, status: {phase: Running, members: [{name: a, healthy: false}]}}
- {is: unknown, status: {phase: Running, syncError: access denied}}
- {is: unknown, status: {phase: Running, unavailableReplicas: 1}}
- {is: unknown, status: {state: Completed, passed: false}}
- {is: unknown, status: {phase: Running}, metadata: {labels: {example.com/upgrade-state: failed}}}
- {is: unknown, status: {phase: Paused, upgrade: {result: Failure}}}
- {is: resting, status: {phase: Paused, replicas: 2, readyReplicas: 0}, conditions: {PodsReady: False}}
- {is: healthy, conditions: {Ready: True, Degraded: False NotDegraded, Paused: False, NodesNotReady: False}}
- {is: healthy, conditions: {Ready: True NoErrors, UpgradeAvailable: False, BackupReady: False BackupDisabled}}
- {is: healthy, conditions: {Ready: True@2, PodsReady: False@1}}
- {is: healthy, status: {phase: Running, history: [{phase: Failed}], appliedSpec: {onError: Failed}}}
- {is: healthy, status: {phase: Running, error: "", errors: [], failedShards: 0, failureDomains: [a], logLevel: error}}
- {is: healthy, status: {phase: Succeeded, tries: [{phase: Failed}, {phase: Succeeded}]}}

example.com/ByGeneration:
- {is: progressing, conditions: {Ready: True}, status: {observedGeneration: 1}}
- {is: progressing, conditions: {Ready: True}, status: {observedGeneration: "1"}}
- {is: healthy, conditions: {Ready: True}, status: {observedGeneration: "2"}}
- {is: progressing, conditions: {Ready: True@1}}
- {is: progressing, conditions: {Synced: True@1}}
- {is: progressing, conditions: {Stalled: True@1}}
- {is: healthy, conditions: {Ready: True, Initialized: True@1}}
- {is: healthy, conditions: {Ready: True@2, Degraded: True@1}}
- {is: degraded, conditions: {Ready: False@2 Broken no quota}, status: {observedGeneration: 1}, says: no quota}
- {is: degraded, conditions: {Ready: False Broken no quota}, status: {observedGeneration: 1}, changed: -6m,
   overdue: true, says: "has not seen the latest change; it last said: no quota"}

example.com/ByDate:
- {is: unreported, conditions: {Ready: True}, since: -1h, changed: -2s, deploying: true}
- {is: unreported, conditions: {Ready: True}, since: -1h, changed: -40s}
- {is: unreported, conditions: {Ready: True}, since: -1h, changed: -2s, status: {expiryTime: 24h}}
- {is: unreported, conditions: {Paused: True}, since: -1h, changed: -2s}
- {is: unreported, status: {phase: Running}, changed: -2s}
- {is: unreported, conditions: {Ready: True}, since: -1h, changed: -2s, status: {lastGeneration: 1}}
- {is: unreported, conditions: {Ready: True}, since: -1h, changed: -2s, subresource: false, deploying: true}
- {is: healthy, conditions: {Ready: True}, since: -1h, changed: -2s, subresource: false}
- {is: healthy, status: {phase: Running}, changed: -15s}
- {is: healthy, conditions: {Ready: True}, since: -1s, changed: -2s}
- {is: healthy, conditions: {Ready: True}, since: -1h, changed: -2s, status: {lastSyncTime: -1s}}
- {is: healthy, conditions: {Ready: True@2}, since: -1h, changed: -2s}
- {is: healthy, conditions: {Ready: True}, since: -1h, changed: -10m}
- {is: healthy, conditions: {Ready: True}, since: -1h, changed: -2s, metadata: {generation: 1}}

example.com/ByTheUsersRule:
- {is: healthy, rule: &plain {group: example.com, ready: object.status.up, failed: '"Dead" in holds'},
   status: {up: true}, changed: -1s}
- {is: progressing, rule: *plain, status: {up: false}, spec: {paused: true}, quotes: object.status.up}
- {is: stalled, rule: *plain, status: {up: true}, conditions: {Dead: True}}
- {is: healthy, metadata: {annotations: {ashore.dev/ready: status.up}}, status: {up: true, phase: Failed}}
- {is: degraded, rule: {group: "*.com", degraded: status.lag > 9, message: status.why}, status: {lag: 10, why: slow disk},
   says: slow disk}
- {is: healthy, rule: {group: example.com, degraded: status.lag > 9}, status: {lag: 1, phase: Ready}}
- {is: resting, rule: {group: example.com, resting: spec.size == 0, note: empty}, spec: {size: 0}, says: "at rest: empty"}
- {is: neutral, rule: {group: example.com, configuration: true}, status: {observedGeneration: 1, phase: Pending}}
