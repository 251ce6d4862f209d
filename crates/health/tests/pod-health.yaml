# One case for each row and each reason rule of docs/health.md. `-90s` is that long before the time of judgement.
# A container is a status, with its spec under `spec`; `init` holds the init containers.

- {about: a pod that succeeded, phase: Succeeded, level: neutral, reason: Completed,
   containers: [{state: {terminated: {exitCode: 0, reason: Completed}}}]}
- {about: a pod that failed, phase: Failed, level: unhealthy, reason: Error,
   containers: [{state: {terminated: {exitCode: 1, reason: Error}}}]}
- {about: a lost node makes a crash loop stale, phase: Unknown, level: unknown, reason: Unknown,
   containers: [&looping {restartCount: 3, state: {waiting: {reason: CrashLoopBackOff, message: back-off 40s}},
                          lastState: &crash {terminated: {exitCode: 1, reason: Error, finishedAt: -20s}}}]}

# Crash loops. The reason is the same at every point of the cycle.
- {about: a loop while waiting, level: unhealthy, reason: CrashLoopBackOff, message: back-off 40s, restarts: 3, containers: [*looping]}
- {about: a loop while running, level: unhealthy, reason: CrashLoopBackOff,
   containers: [{restartCount: 3, state: {running: {startedAt: -5s}}, lastState: *crash}]}
- {about: a loop while terminated, level: unhealthy, reason: CrashLoopBackOff,
   containers: [{restartCount: 3, state: *crash, lastState: *crash}]}
- {about: a loop of an init container while the pod is young and pending, phase: Pending, level: unhealthy, reason: CrashLoopBackOff,
   init: [*looping], containers: [&initialising {state: {waiting: {reason: PodInitializing}}}]}
- {about: a loop that is serving again, ready: true, level: degraded, reason: CrashLoopBackOff,
   containers: [{ready: true, restartCount: 1, state: {running: {startedAt: -15s}}, lastState: *crash}]}
- {about: a sidecar that is serving again, ready: true, level: degraded, reason: CrashLoopBackOff, containers: [&serving {ready: true, state: {running: {startedAt: -900s}}}],
   init: [{spec: {restartPolicy: Always}, ready: true, restartCount: 1, state: {running: {startedAt: -15s}}, lastState: *crash}]}
- {about: a plain init container never serves, phase: Pending, level: unhealthy, reason: CrashLoopBackOff, containers: [*initialising],
   init: [{ready: true, restartCount: 1, state: {running: {startedAt: -15s}}, lastState: *crash}]}
- {about: five minutes of running clear a loop, ready: true, level: healthy, reason: Running, restarts: 9,
   containers: [{ready: true, restartCount: 9, state: {running: {startedAt: -301s}}, lastState: {terminated: {exitCode: 1, reason: Error, finishedAt: -310s}}}]}
- {about: a reboot clears a loop, ready: true, level: healthy, reason: Running,
   containers: [{ready: true, restartCount: 1, state: {running: {startedAt: -10s}}, lastState: {terminated: {exitCode: 255, reason: Unknown, finishedAt: -700s}}}]}
- {about: an init container that succeeded at last, ready: true, level: healthy, reason: Running, containers: [*serving],
   init: [{restartCount: 2, state: &done {terminated: {exitCode: 0, reason: Completed, finishedAt: -10s}}, lastState: *crash}]}

# Fatal waiting reasons
- {about: a pull that backs off, phase: Pending, level: unhealthy, reason: ImagePullBackOff, containers: [{state: {waiting: {reason: ImagePullBackOff}}}]}
- {about: a pull that failed, phase: Pending, level: unhealthy, reason: ErrImagePull, containers: [{state: {waiting: {reason: ErrImagePull}}}]}
- {about: an image that may not be pulled, phase: Pending, level: unhealthy, reason: ErrImageNeverPull, containers: [{state: {waiting: {reason: ErrImageNeverPull}}}]}
- {about: an invalid name, phase: Pending, level: unhealthy, reason: InvalidImageName, containers: [{state: {waiting: {reason: InvalidImageName}}}]}
- {about: an image that cannot be inspected, phase: Pending, level: unhealthy, reason: ImageInspectError, containers: [{state: {waiting: {reason: ImageInspectError}}}]}
- {about: a container that cannot be made, phase: Pending, level: unhealthy, reason: CreateContainerError, containers: [{state: {waiting: {reason: CreateContainerError}}}]}
- {about: a container that cannot be run, level: unhealthy, reason: RunContainerError, containers: [{state: {waiting: {reason: RunContainerError}}}]}
- {about: an init container comes first, phase: Pending, level: unhealthy, reason: CreateContainerConfigError, message: no key,
   init: [{state: *done}, {state: {waiting: {reason: CreateContainerConfigError, message: no key}}}], containers: [*initialising]}
- {about: a failing container borrows no message, level: unhealthy, reason: ErrImagePull, message: "",
   containers: [{state: {waiting: {reason: ErrImagePull}}}, *looping]}
- {about: a specific reason stands over history, level: unhealthy, reason: ImagePullBackOff,
   containers: [{restartCount: 5, state: {waiting: {reason: ImagePullBackOff}}, lastState: *crash}]}

# Out of memory
- {about: killed now, level: unhealthy, reason: OOMKilled, containers: [{state: &oom {terminated: {exitCode: 137, reason: OOMKilled, finishedAt: -20s}}}]}
- {about: killed last time, ready: true, level: unhealthy, reason: OOMKilled,
   containers: [{ready: true, restartCount: 1, state: {running: {startedAt: -15s}}, lastState: *oom}]}
- {about: a probe clears a kill, ready: true, level: healthy, reason: Running,
   containers: [{spec: &probed {readinessProbe: {tcpSocket: {port: 80}}}, ready: true, restartCount: 1, state: {running: {startedAt: -15s}}, lastState: *oom}]}
- {about: five minutes clear a kill, ready: true, level: healthy, reason: Running,
   containers: [{ready: true, restartCount: 1, state: {running: {startedAt: -301s}}, lastState: *oom}]}
- {about: success clears the kill of an init container, ready: true, level: healthy, reason: Running, containers: [*serving],
   init: [{restartCount: 1, state: *done, lastState: *oom}]}

# Pending
- {about: gated for an hour, phase: Pending, age: -3600s, spec: {schedulingGates: [{name: example.com/quota}]},
   level: neutral, reason: SchedulingGated, message: held by example.com/quota}
- {about: young and pending, phase: Pending, level: healthy, displayed: progressing, reason: Pending}
- {about: pending for five minutes, phase: Pending, age: -300s, level: degraded, reason: Pending}
- {about: young and unschedulable, phase: Pending, level: healthy, displayed: degraded, reason: Unschedulable, message: no room,
   conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: no room}]}

# Readiness
- {about: a probe that has failed for five minutes, age: -400s, level: degraded, reason: ReadinessProbeFailed,
   containers: [&unready {spec: *probed, state: {running: {startedAt: -400s}}}]}
- {about: a probe that is still young, level: healthy, displayed: progressing, reason: Running, containers: [*unready]}
- {about: a gate that is missing, age: -400s, spec: &gated {readinessGates: [{conditionType: example.com/lb}]},
   level: degraded, reason: ReadinessGateFailed, message: not ready, containers: [*serving],
   conditions: [&containersReady {type: ContainersReady, status: "True", lastTransitionTime: -400s}]}
- {about: a gate that closed a moment ago, age: -400s, spec: *gated, level: healthy, displayed: progressing, reason: Running, containers: [*serving],
   conditions: [*containersReady, {type: example.com/lb, status: "False", lastTransitionTime: -10s}]}
- {about: a loop explains a gate, age: -400s, spec: *gated, level: degraded, reason: CrashLoopBackOff, conditions: [*containersReady],
   containers: [{ready: true, restartCount: 1, state: {running: {startedAt: -15s}}, lastState: *crash}]}

# Thrashing
- {about: many clean exits, level: degraded, reason: HighRestartCount,
   containers: [{restartCount: 4, state: {running: {startedAt: -5s}}, lastState: *done}]}
- {about: three are not many, level: healthy, displayed: progressing, reason: Running,
   containers: [{restartCount: 3, state: {running: {startedAt: -5s}}, lastState: *done}]}

# Owners
- {about: a pod of a Job, ready: true, owner: batch/v1, level: neutral, reason: Running, containers: [*serving]}
- {about: a pod of another kind called Job, ready: true, owner: batch.volcano.sh/v1alpha1, level: healthy, reason: Running, containers: [*serving]}
- {about: a failure comes before the Job, owner: batch/v1, level: unhealthy, reason: CrashLoopBackOff, containers: [*looping]}

# The pod's own reasons
- {about: evicted, phase: Failed, status: &evicted {reason: Evicted, message: low on disk}, level: unhealthy, reason: Evicted, message: low on disk,
   containers: [&killed {state: {terminated: {exitCode: 137, reason: Error}}}]}
- {about: evicted after a kill for memory, phase: Failed, status: *evicted, level: unhealthy, reason: OOMKilled, containers: [*killed, {state: *oom}]}
- {about: failed with no failing container, phase: Failed, status: {reason: DeadlineExceeded}, level: unhealthy, reason: DeadlineExceeded,
   containers: [{state: *done}]}
- {about: long past its deletion, ready: true, deleted: -601s, level: healthy, displayed: degraded, reason: Terminating, containers: [*serving]}
- {about: being stuck lowers nothing, deleted: -601s, level: unhealthy, reason: CrashLoopBackOff, containers: [*looping]}

# A program that handles SIGTERM exits with 0
- {about: clean exits in a loop, ready: true, level: degraded, reason: CrashLoopBackOff,
   containers: [{ready: true, restartCount: 4, state: {running: {startedAt: -15s}},
                 lastState: &clean {terminated: {exitCode: 0, reason: Completed, startedAt: -60s, finishedAt: -35s}}}]}
- {about: one clean exit, ready: true, level: healthy, reason: Running,
   containers: [{ready: true, restartCount: 1, state: {running: {startedAt: -15s}}, lastState: *clean}]}
- {about: one clean exit just as its liveness probe runs out of tries, ready: true, level: degraded, reason: CrashLoopBackOff,
   containers: [{spec: {livenessProbe: {tcpSocket: {port: 80}}}, ready: true, restartCount: 1, state: {running: {startedAt: -15s}}, lastState: *clean}]}
- {about: a clean exit every hour, ready: true, level: healthy, reason: Running,
   containers: [{ready: true, restartCount: 40, state: {running: {startedAt: -15s}},
                 lastState: {terminated: {exitCode: 0, reason: Completed, startedAt: -3620s, finishedAt: -20s}}}]}
