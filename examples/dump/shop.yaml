apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.alpha.kubernetes.io/ttl: "0"
      volumes.kubernetes.io/controller-managed-attach-detach: "true"
    creationTimestamp: "2026-12-25T22:01:15Z"
    labels:
      beta.kubernetes.io/arch: amd64
      beta.kubernetes.io/os: linux
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: lab
      kubernetes.io/os: linux
    name: lab
    resourceVersion: "17682"
    uid: 0934040b-7b8c-429e-be37-7453b971ead7
  spec: {}
  status:
    addresses:
    - address: "10.213.0.2"
      type: InternalIP
    - address: lab
      type: Hostname
    allocatable:
      cpu: "2"
      ephemeral-storage: 264212084Ki
      hugepages-1Gi: "0"
      hugepages-2Mi: "0"
      memory: 24578788Ki
      pods: "250"
    capacity:
      cpu: "2"
      ephemeral-storage: 264212084Ki
      hugepages-1Gi: "0"
      hugepages-2Mi: "0"
      memory: 24681188Ki
      pods: "250"
    conditions:
    - lastHeartbeatTime: "2026-12-25T22:21:08Z"
      lastTransitionTime: "2026-12-25T22:01:15Z"
      message: kubelet has sufficient memory available
      reason: KubeletHasSufficientMemory
      status: "False"
      type: MemoryPressure
    - lastHeartbeatTime: "2026-12-25T22:21:08Z"
      lastTransitionTime: "2026-12-25T22:01:15Z"
      message: kubelet has no disk pressure
      reason: KubeletHasNoDiskPressure
      status: "False"
      type: DiskPressure
    - lastHeartbeatTime: "2026-12-25T22:21:08Z"
      lastTransitionTime: "2026-12-25T22:01:15Z"
      message: kubelet has sufficient PID available
      reason: KubeletHasSufficientPID
      status: "False"
      type: PIDPressure
    - lastHeartbeatTime: "2026-12-25T22:21:08Z"
      lastTransitionTime: "2026-12-25T22:01:15Z"
      message: kubelet is posting ready status
      reason: KubeletReady
      status: "True"
      type: Ready
    daemonEndpoints:
      kubeletEndpoint:
        Port: 10250
    images:
    - names:
      - registry.lab:5000/curl@sha256:12ae3928b0eb49cad0c60b55a8cf85a7a2b9f497d646e0c66032b37a7c86f4b4
      - registry.lab:5000/curl:1
      sizeBytes: 9874960
    - names:
      - registry.lab:5000/pause@sha256:20979f83dcf65207ae639e2ae3c3d14f6e817c9cc55a3e0b426dcec9262251a9
      - registry.lab:5000/pause:1
      sizeBytes: 1103411
    - names:
      - registry.lab:5000/app@sha256:93791f089b68a9f743c476a55e1b84c7dcc6b710e429249d350fc8e0e3db4f54
      - registry.lab:5000/app:foreign
      sizeBytes: 1103386
    - names:
      - registry.lab:5000/app@sha256:ad25e5c3c31550c957a1d944871fb222714b6ff01ef1da079c3de181fbd52971
      - registry.lab:5000/app:1234567
      sizeBytes: 1103371
    - names:
      - registry.lab:5000/app@sha256:25b5cb6661cb836cc59842ad3d6fad7f07997a32b975f9751df2a78575c1b58f
      - registry.lab:5000/app:v2
      sizeBytes: 1103366
    - names:
      - registry.lab:5000/app@sha256:967d09d3b3ea4e5269a0f9745be13d7bee12cc02ed506f5ee650de581df1e653
      - registry.lab:5000/app:v3
      sizeBytes: 1103366
    - names:
      - registry.lab:5000/app@sha256:6d015bc8ece45e112574395de716c8b43a9711d06e67404237bb3f7f41b61592
      - registry.lab:5000/app:v1
      sizeBytes: 1103366
    nodeInfo:
      architecture: amd64
      bootID: b2677a49-4da6-4781-be68-c61a61f892b5
      containerRuntimeVersion: containerd://1.6.20
      kernelVersion: 7.3.0-fc-v793
      kubeProxyVersion: ""
      kubeletVersion: v1.34.3
      machineID: 3d1219c7c4c5404aaa1f6d2a48adfda4
      operatingSystem: linux
      osImage: Debian GNU/Linux 12 (bookworm)
      systemUUID: 3d1219c7c4c5404aaa1f6d2a48adfda4
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-25T22:24:13Z"
    generateName: api-77c4645c44-
    generation: 1
    labels:
      app: api
      pod-template-hash: 77c4645c44
    name: api-77c4645c44-kl5dk
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: ReplicaSet
      name: api-77c4645c44
      uid: f64cd944-0658-4c3b-b20d-a797df4c8203
    resourceVersion: "19921"
    uid: 9c27ffd8-582c-455e-8053-14c1035dfbf8
  spec:
    containers:
    - command:
      - sh
      - -c
      - "echo 'dial tcp 10.215.0.7:5432: connection refused' >&2; exit 1"
      envFrom:
      - configMapRef:
          name: settings
      image: registry.lab:5000/app:v1
      imagePullPolicy: IfNotPresent
      name: api
      ports:
      - containerPort: 8080
        name: http
        protocol: TCP
      readinessProbe:
        failureThreshold: 3
        httpGet:
          path: /
          port: http
          scheme: HTTP
        periodSeconds: 1
        successThreshold: 1
        timeoutSeconds: 1
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-8v4pk
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: lab
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-8v4pk
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:24:14Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:24:13Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:24:13Z"
      message: "containers with unready status: [api]"
      observedGeneration: 1
      reason: ContainersNotReady
      status: "False"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:24:13Z"
      message: "containers with unready status: [api]"
      observedGeneration: 1
      reason: ContainersNotReady
      status: "False"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:24:13Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - containerID: containerd://fed33058e60f81670cb9fa9cfb1bbef679ea43670013b44e772715e32964ac7d
      image: registry.lab:5000/app:v1
      imageID: registry.lab:5000/app@sha256:6d015bc8ece45e112574395de716c8b43a9711d06e67404237bb3f7f41b61592
      lastState:
        terminated:
          containerID: containerd://fed33058e60f81670cb9fa9cfb1bbef679ea43670013b44e772715e32964ac7d
          exitCode: 1
          finishedAt: "2026-12-25T22:24:31Z"
          reason: Error
          startedAt: "2026-12-25T22:24:31Z"
      name: api
      ready: false
      resources: {}
      restartCount: 2
      started: false
      state:
        waiting:
          message: back-off 20s restarting failed container=api pod=api-77c4645c44-kl5dk_shop(9c27ffd8-582c-455e-8053-14c1035dfbf8)
          reason: CrashLoopBackOff
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-8v4pk
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: "10.213.0.2"
    hostIPs:
    - ip: "10.213.0.2"
    observedGeneration: 1
    phase: Running
    podIP: "10.214.1.23"
    podIPs:
    - ip: "10.214.1.23"
    qosClass: BestEffort
    startTime: "2026-12-25T22:24:13Z"
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-25T22:23:32Z"
    generateName: api-86cb5cfb88-
    generation: 1
    labels:
      app: api
      pod-template-hash: 86cb5cfb88
    name: api-86cb5cfb88-8dvs5
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: ReplicaSet
      name: api-86cb5cfb88
      uid: d0346aa4-4707-45a1-ad1e-43f4197ef0a2
    resourceVersion: "17984"
    uid: 8d5aaf62-ebf0-493d-88d7-3717c9fb4fdf
  spec:
    containers:
    - envFrom:
      - configMapRef:
          name: settings
      image: registry.lab:5000/app:v1
      imagePullPolicy: IfNotPresent
      name: api
      ports:
      - containerPort: 8080
        name: http
        protocol: TCP
      readinessProbe:
        failureThreshold: 3
        httpGet:
          path: /
          port: http
          scheme: HTTP
        periodSeconds: 1
        successThreshold: 1
        timeoutSeconds: 1
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-9k72r
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: lab
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-9k72r
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:36Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:32Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:36Z"
      observedGeneration: 1
      status: "True"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:36Z"
      observedGeneration: 1
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:32Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - containerID: containerd://e5f0646adf81b3f3e2c24a52e730c00504b9b08e1319efcb8fbf4a70630d5a87
      image: registry.lab:5000/app:v1
      imageID: registry.lab:5000/app@sha256:6d015bc8ece45e112574395de716c8b43a9711d06e67404237bb3f7f41b61592
      lastState: {}
      name: api
      ready: true
      resources: {}
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-12-25T22:23:35Z"
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-9k72r
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: "10.213.0.2"
    hostIPs:
    - ip: "10.213.0.2"
    observedGeneration: 1
    phase: Running
    podIP: "10.214.1.13"
    podIPs:
    - ip: "10.214.1.13"
    qosClass: BestEffort
    startTime: "2026-12-25T22:23:32Z"
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-25T22:23:31Z"
    generateName: api-86cb5cfb88-
    generation: 1
    labels:
      app: api
      pod-template-hash: 86cb5cfb88
    name: api-86cb5cfb88-jqslg
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: ReplicaSet
      name: api-86cb5cfb88
      uid: d0346aa4-4707-45a1-ad1e-43f4197ef0a2
    resourceVersion: "17936"
    uid: 96760664-0030-44ef-98d2-a3719be7bac5
  spec:
    containers:
    - envFrom:
      - configMapRef:
          name: settings
      image: registry.lab:5000/app:v1
      imagePullPolicy: IfNotPresent
      name: api
      ports:
      - containerPort: 8080
        name: http
        protocol: TCP
      readinessProbe:
        failureThreshold: 3
        httpGet:
          path: /
          port: http
          scheme: HTTP
        periodSeconds: 1
        successThreshold: 1
        timeoutSeconds: 1
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-mhbql
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: lab
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-mhbql
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:35Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:32Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:35Z"
      observedGeneration: 1
      status: "True"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:35Z"
      observedGeneration: 1
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:32Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - containerID: containerd://8e59a872405865b2fffdaf8d55ed8bfe6d26443fd3518d21f1d440a277e27a51
      image: registry.lab:5000/app:v1
      imageID: registry.lab:5000/app@sha256:6d015bc8ece45e112574395de716c8b43a9711d06e67404237bb3f7f41b61592
      lastState: {}
      name: api
      ready: true
      resources: {}
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-12-25T22:23:35Z"
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-mhbql
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: "10.213.0.2"
    hostIPs:
    - ip: "10.213.0.2"
    observedGeneration: 1
    phase: Running
    podIP: "10.214.1.10"
    podIPs:
    - ip: "10.214.1.10"
    qosClass: BestEffort
    startTime: "2026-12-25T22:23:32Z"
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-25T22:23:31Z"
    generateName: api-86cb5cfb88-
    generation: 1
    labels:
      app: api
      pod-template-hash: 86cb5cfb88
    name: api-86cb5cfb88-wmdvw
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: ReplicaSet
      name: api-86cb5cfb88
      uid: d0346aa4-4707-45a1-ad1e-43f4197ef0a2
    resourceVersion: "17990"
    uid: e28a60da-d80f-41b5-beb8-ae47bc111db7
  spec:
    containers:
    - envFrom:
      - configMapRef:
          name: settings
      image: registry.lab:5000/app:v1
      imagePullPolicy: IfNotPresent
      name: api
      ports:
      - containerPort: 8080
        name: http
        protocol: TCP
      readinessProbe:
        failureThreshold: 3
        httpGet:
          path: /
          port: http
          scheme: HTTP
        periodSeconds: 1
        successThreshold: 1
        timeoutSeconds: 1
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-dtxxd
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: lab
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-dtxxd
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:36Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:32Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:36Z"
      observedGeneration: 1
      status: "True"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:36Z"
      observedGeneration: 1
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:31Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - containerID: containerd://bbbbf81a19a54f45cb081c64cffa2b5eb1f432958c3600dc7a33cee00fd98c7f
      image: registry.lab:5000/app:v1
      imageID: registry.lab:5000/app@sha256:6d015bc8ece45e112574395de716c8b43a9711d06e67404237bb3f7f41b61592
      lastState: {}
      name: api
      ready: true
      resources: {}
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-12-25T22:23:35Z"
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-dtxxd
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: "10.213.0.2"
    hostIPs:
    - ip: "10.213.0.2"
    observedGeneration: 1
    phase: Running
    podIP: "10.214.1.12"
    podIPs:
    - ip: "10.214.1.12"
    qosClass: BestEffort
    startTime: "2026-12-25T22:23:32Z"
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-25T22:23:27Z"
    generateName: migrate-
    generation: 1
    labels:
      batch.kubernetes.io/controller-uid: 34f255f7-2dfd-4baf-ae64-7dc590e7cd58
      batch.kubernetes.io/job-name: migrate
      controller-uid: 34f255f7-2dfd-4baf-ae64-7dc590e7cd58
      job-name: migrate
    name: migrate-pxtx8
    namespace: shop
    ownerReferences:
    - apiVersion: batch/v1
      blockOwnerDeletion: true
      controller: true
      kind: Job
      name: migrate
      uid: 34f255f7-2dfd-4baf-ae64-7dc590e7cd58
    resourceVersion: "17857"
    uid: 5ea237eb-dcdb-42f3-954d-09eee71436da
  spec:
    containers:
    - command:
      - echo
      - the schema is up to date
      envFrom:
      - secretRef:
          name: db-login
      image: registry.lab:5000/app:v1
      imagePullPolicy: IfNotPresent
      name: migrate
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-qhnfv
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: lab
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Never
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-qhnfv
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:30Z"
      observedGeneration: 1
      status: "False"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:27Z"
      observedGeneration: 1
      reason: PodCompleted
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:27Z"
      observedGeneration: 1
      reason: PodCompleted
      status: "False"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:27Z"
      observedGeneration: 1
      reason: PodCompleted
      status: "False"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:27Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - containerID: containerd://3d7f42a1568789d0ef08098d53b4c4cbafe05631565a4ee82c1207ef7123b17b
      image: registry.lab:5000/app:v1
      imageID: registry.lab:5000/app@sha256:6d015bc8ece45e112574395de716c8b43a9711d06e67404237bb3f7f41b61592
      lastState: {}
      name: migrate
      ready: false
      resources: {}
      restartCount: 0
      started: false
      state:
        terminated:
          containerID: containerd://3d7f42a1568789d0ef08098d53b4c4cbafe05631565a4ee82c1207ef7123b17b
          exitCode: 0
          finishedAt: "2026-12-25T22:23:28Z"
          reason: Completed
          startedAt: "2026-12-25T22:23:28Z"
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-qhnfv
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: "10.213.0.2"
    hostIPs:
    - ip: "10.213.0.2"
    observedGeneration: 1
    phase: Succeeded
    podIP: "10.214.1.5"
    podIPs:
    - ip: "10.214.1.5"
    qosClass: BestEffort
    startTime: "2026-12-25T22:23:27Z"
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-25T22:23:31Z"
    generateName: web-7ccd674d75-
    generation: 1
    labels:
      app: web
      pod-template-hash: 7ccd674d75
    name: web-7ccd674d75-pgv7b
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: ReplicaSet
      name: web-7ccd674d75
      uid: ba78a8b3-76b9-47a7-a400-45711f71e913
    resourceVersion: "17976"
    uid: 1b8a8951-ab07-44ef-b9c2-b8f1e78f1a5d
  spec:
    containers:
    - env:
      - name: DB_PASSWORD
        valueFrom:
          secretKeyRef:
            key: password
            name: db-login
      image: registry.lab:5000/app:v1
      imagePullPolicy: IfNotPresent
      name: web
      ports:
      - containerPort: 8080
        name: http
        protocol: TCP
      readinessProbe:
        failureThreshold: 3
        httpGet:
          path: /
          port: http
          scheme: HTTP
        periodSeconds: 1
        successThreshold: 1
        timeoutSeconds: 1
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-ml7mt
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: lab
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-ml7mt
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:36Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:32Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:36Z"
      observedGeneration: 1
      status: "True"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:36Z"
      observedGeneration: 1
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:32Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - containerID: containerd://49b1631bd9e59b45d59020b44c1d965d67834532d981ab88bc5241e97ac0dfd5
      image: registry.lab:5000/app:v1
      imageID: registry.lab:5000/app@sha256:6d015bc8ece45e112574395de716c8b43a9711d06e67404237bb3f7f41b61592
      lastState: {}
      name: web
      ready: true
      resources: {}
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-12-25T22:23:35Z"
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-ml7mt
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: "10.213.0.2"
    hostIPs:
    - ip: "10.213.0.2"
    observedGeneration: 1
    phase: Running
    podIP: "10.214.1.14"
    podIPs:
    - ip: "10.214.1.14"
    qosClass: BestEffort
    startTime: "2026-12-25T22:23:32Z"
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-25T22:23:32Z"
    generateName: web-7ccd674d75-
    generation: 1
    labels:
      app: web
      pod-template-hash: 7ccd674d75
    name: web-7ccd674d75-vtfdr
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: ReplicaSet
      name: web-7ccd674d75
      uid: ba78a8b3-76b9-47a7-a400-45711f71e913
    resourceVersion: "17943"
    uid: b7ff7530-1185-46a2-83c3-141f5abbe647
  spec:
    containers:
    - env:
      - name: DB_PASSWORD
        valueFrom:
          secretKeyRef:
            key: password
            name: db-login
      image: registry.lab:5000/app:v1
      imagePullPolicy: IfNotPresent
      name: web
      ports:
      - containerPort: 8080
        name: http
        protocol: TCP
      readinessProbe:
        failureThreshold: 3
        httpGet:
          path: /
          port: http
          scheme: HTTP
        periodSeconds: 1
        successThreshold: 1
        timeoutSeconds: 1
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-q74vb
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: lab
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-q74vb
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:35Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:32Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:35Z"
      observedGeneration: 1
      status: "True"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:35Z"
      observedGeneration: 1
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:32Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - containerID: containerd://a40bab200e697b0edc77a2d1d15089d1c94c6f150e5eb5d525308c9eda00cc6b
      image: registry.lab:5000/app:v1
      imageID: registry.lab:5000/app@sha256:6d015bc8ece45e112574395de716c8b43a9711d06e67404237bb3f7f41b61592
      lastState: {}
      name: web
      ready: true
      resources: {}
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-12-25T22:23:35Z"
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-q74vb
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: "10.213.0.2"
    hostIPs:
    - ip: "10.213.0.2"
    observedGeneration: 1
    phase: Running
    podIP: "10.214.1.11"
    podIPs:
    - ip: "10.214.1.11"
    qosClass: BestEffort
    startTime: "2026-12-25T22:23:32Z"
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-25T22:23:40Z"
    generateName: web-84ff55944d-
    generation: 1
    labels:
      app: web
      pod-template-hash: 84ff55944d
    name: web-84ff55944d-qwqb4
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: ReplicaSet
      name: web-84ff55944d
      uid: d3afd548-f8a8-43de-afd3-6dd288a84b00
    resourceVersion: "18119"
    uid: e60e6e26-62a7-40ab-b450-b9f3b5f43136
  spec:
    containers:
    - env:
      - name: DB_PASSWORD
        valueFrom:
          secretKeyRef:
            key: pasword
            name: db-login
      image: registry.lab:5000/app:v1
      imagePullPolicy: IfNotPresent
      name: web
      ports:
      - containerPort: 8080
        name: http
        protocol: TCP
      readinessProbe:
        failureThreshold: 3
        httpGet:
          path: /
          port: http
          scheme: HTTP
        periodSeconds: 1
        successThreshold: 1
        timeoutSeconds: 1
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-j4mb6
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: lab
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-j4mb6
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:41Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:40Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:40Z"
      message: "containers with unready status: [web]"
      observedGeneration: 1
      reason: ContainersNotReady
      status: "False"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:40Z"
      message: "containers with unready status: [web]"
      observedGeneration: 1
      reason: ContainersNotReady
      status: "False"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T22:23:40Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - image: registry.lab:5000/app:v1
      imageID: ""
      lastState: {}
      name: web
      ready: false
      restartCount: 0
      started: false
      state:
        waiting:
          message: couldn't find key pasword in Secret shop/db-login
          reason: CreateContainerConfigError
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-j4mb6
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: "10.213.0.2"
    hostIPs:
    - ip: "10.213.0.2"
    observedGeneration: 1
    phase: Pending
    podIP: "10.214.1.20"
    podIPs:
    - ip: "10.214.1.20"
    qosClass: BestEffort
    startTime: "2026-12-25T22:23:40Z"
- apiVersion: v1
  data:
    password: "***"
    user: "***"
  kind: Secret
  metadata:
    creationTimestamp: "2026-12-25T22:23:27Z"
    labels:
      ashore.dev/app: shop
      ashore.dev/app-namespace: shop
    name: db-login
    namespace: shop
    resourceVersion: "17735"
    uid: ca4be0c9-9d7a-476b-9c22-ab0cd894882e
  type: Opaque
- apiVersion: v1
  kind: Service
  metadata:
    creationTimestamp: "2026-12-25T22:23:27Z"
    labels:
      ashore.dev/app: shop
      ashore.dev/app-namespace: shop
    name: api
    namespace: shop
    resourceVersion: "17733"
    uid: e9240de4-d203-4388-9018-28c587dfb7ef
  spec:
    clusterIP: "10.215.19.237"
    clusterIPs:
    - "10.215.19.237"
    internalTrafficPolicy: Cluster
    ipFamilies:
    - IPv4
    ipFamilyPolicy: SingleStack
    ports:
    - port: 80
      protocol: TCP
      targetPort: http
    selector:
      app: api
    sessionAffinity: None
    type: ClusterIP
  status:
    loadBalancer: {}
- apiVersion: v1
  kind: Service
  metadata:
    creationTimestamp: "2026-12-25T22:23:27Z"
    labels:
      ashore.dev/app: shop
      ashore.dev/app-namespace: shop
    name: web
    namespace: shop
    resourceVersion: "17737"
    uid: 943bcc3a-b17a-425b-ad4d-e2bddfeb4c0f
  spec:
    clusterIP: "10.215.40.57"
    clusterIPs:
    - "10.215.40.57"
    internalTrafficPolicy: Cluster
    ipFamilies:
    - IPv4
    ipFamilyPolicy: SingleStack
    ports:
    - port: 80
      protocol: TCP
      targetPort: http
    selector:
      app: web
    sessionAffinity: None
    type: ClusterIP
  status:
    loadBalancer: {}
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      ashore.dev/after: Job/migrate
      deployment.kubernetes.io/revision: "2"
    creationTimestamp: "2026-12-25T22:23:31Z"
    generation: 2
    labels:
      ashore.dev/app: shop
      ashore.dev/app-namespace: shop
    name: api
    namespace: shop
    resourceVersion: "19331"
    uid: f779b9d7-2236-43ad-b020-fe32dbf9d64f
  spec:
    progressDeadlineSeconds: 600
    replicas: 3
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: api
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: api
      spec:
        containers:
        - command:
          - sh
          - -c
          - "echo 'dial tcp 10.215.0.7:5432: connection refused' >&2; exit 1"
          envFrom:
          - configMapRef:
              name: settings
          image: registry.lab:5000/app:v1
          imagePullPolicy: IfNotPresent
          name: api
          ports:
          - containerPort: 8080
            name: http
            protocol: TCP
          readinessProbe:
            failureThreshold: 3
            httpGet:
              path: /
              port: http
              scheme: HTTP
            periodSeconds: 1
            successThreshold: 1
            timeoutSeconds: 1
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    availableReplicas: 3
    conditions:
    - lastTransitionTime: "2026-12-25T22:23:38Z"
      lastUpdateTime: "2026-12-25T22:23:38Z"
      message: Deployment has minimum availability.
      reason: MinimumReplicasAvailable
      status: "True"
      type: Available
    - lastTransitionTime: "2026-12-25T22:23:31Z"
      lastUpdateTime: "2026-12-25T22:24:13Z"
      message: ReplicaSet "api-77c4645c44" is progressing.
      reason: ReplicaSetUpdated
      status: "True"
      type: Progressing
    observedGeneration: 2
    readyReplicas: 3
    replicas: 4
    unavailableReplicas: 1
    updatedReplicas: 1
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      ashore.dev/after: Job/migrate
      deployment.kubernetes.io/revision: "2"
    creationTimestamp: "2026-12-25T22:23:31Z"
    generation: 2
    labels:
      ashore.dev/app: shop
      ashore.dev/app-namespace: shop
    name: web
    namespace: shop
    resourceVersion: "18068"
    uid: 99b7c407-d5ed-4934-8bcb-f5cc27b37ab5
  spec:
    progressDeadlineSeconds: 600
    replicas: 2
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: web
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: web
      spec:
        containers:
        - env:
          - name: DB_PASSWORD
            valueFrom:
              secretKeyRef:
                key: pasword
                name: db-login
          image: registry.lab:5000/app:v1
          imagePullPolicy: IfNotPresent
          name: web
          ports:
          - containerPort: 8080
            name: http
            protocol: TCP
          readinessProbe:
            failureThreshold: 3
            httpGet:
              path: /
              port: http
              scheme: HTTP
            periodSeconds: 1
            successThreshold: 1
            timeoutSeconds: 1
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    availableReplicas: 2
    conditions:
    - lastTransitionTime: "2026-12-25T22:23:38Z"
      lastUpdateTime: "2026-12-25T22:23:38Z"
      message: Deployment has minimum availability.
      reason: MinimumReplicasAvailable
      status: "True"
      type: Available
    - lastTransitionTime: "2026-12-25T22:23:32Z"
      lastUpdateTime: "2026-12-25T22:23:40Z"
      message: Created new replica set "web-84ff55944d"
      reason: NewReplicaSetCreated
      status: "True"
      type: Progressing
    observedGeneration: 2
    readyReplicas: 2
    replicas: 3
    unavailableReplicas: 1
    updatedReplicas: 1
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    annotations:
      ashore.dev/after: Job/migrate
      deployment.kubernetes.io/desired-replicas: "3"
      deployment.kubernetes.io/max-replicas: "4"
      deployment.kubernetes.io/revision: "2"
    creationTimestamp: "2026-12-25T22:24:13Z"
    generation: 1
    labels:
      app: api
      pod-template-hash: 77c4645c44
    name: api-77c4645c44
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: Deployment
      name: api
      uid: f779b9d7-2236-43ad-b020-fe32dbf9d64f
    resourceVersion: "19324"
    uid: f64cd944-0658-4c3b-b20d-a797df4c8203
  spec:
    replicas: 1
    selector:
      matchLabels:
        app: api
        pod-template-hash: 77c4645c44
    template:
      metadata:
        labels:
          app: api
          pod-template-hash: 77c4645c44
      spec:
        containers:
        - command:
          - sh
          - -c
          - "echo 'dial tcp 10.215.0.7:5432: connection refused' >&2; exit 1"
          envFrom:
          - configMapRef:
              name: settings
          image: registry.lab:5000/app:v1
          imagePullPolicy: IfNotPresent
          name: api
          ports:
          - containerPort: 8080
            name: http
            protocol: TCP
          readinessProbe:
            failureThreshold: 3
            httpGet:
              path: /
              port: http
              scheme: HTTP
            periodSeconds: 1
            successThreshold: 1
            timeoutSeconds: 1
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    fullyLabeledReplicas: 1
    observedGeneration: 1
    replicas: 1
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    annotations:
      ashore.dev/after: Job/migrate
      deployment.kubernetes.io/desired-replicas: "3"
      deployment.kubernetes.io/max-replicas: "4"
      deployment.kubernetes.io/revision: "1"
    creationTimestamp: "2026-12-25T22:23:31Z"
    generation: 1
    labels:
      app: api
      pod-template-hash: 86cb5cfb88
    name: api-86cb5cfb88
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: Deployment
      name: api
      uid: f779b9d7-2236-43ad-b020-fe32dbf9d64f
    resourceVersion: "17995"
    uid: d0346aa4-4707-45a1-ad1e-43f4197ef0a2
  spec:
    replicas: 3
    selector:
      matchLabels:
        app: api
        pod-template-hash: 86cb5cfb88
    template:
      metadata:
        labels:
          app: api
          pod-template-hash: 86cb5cfb88
      spec:
        containers:
        - envFrom:
          - configMapRef:
              name: settings
          image: registry.lab:5000/app:v1
          imagePullPolicy: IfNotPresent
          name: api
          ports:
          - containerPort: 8080
            name: http
            protocol: TCP
          readinessProbe:
            failureThreshold: 3
            httpGet:
              path: /
              port: http
              scheme: HTTP
            periodSeconds: 1
            successThreshold: 1
            timeoutSeconds: 1
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    availableReplicas: 3
    fullyLabeledReplicas: 3
    observedGeneration: 1
    readyReplicas: 3
    replicas: 3
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    annotations:
      ashore.dev/after: Job/migrate
      deployment.kubernetes.io/desired-replicas: "2"
      deployment.kubernetes.io/max-replicas: "3"
      deployment.kubernetes.io/revision: "1"
    creationTimestamp: "2026-12-25T22:23:31Z"
    generation: 1
    labels:
      app: web
      pod-template-hash: 7ccd674d75
    name: web-7ccd674d75
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: Deployment
      name: web
      uid: 99b7c407-d5ed-4934-8bcb-f5cc27b37ab5
    resourceVersion: "17982"
    uid: ba78a8b3-76b9-47a7-a400-45711f71e913
  spec:
    replicas: 2
    selector:
      matchLabels:
        app: web
        pod-template-hash: 7ccd674d75
    template:
      metadata:
        labels:
          app: web
          pod-template-hash: 7ccd674d75
      spec:
        containers:
        - env:
          - name: DB_PASSWORD
            valueFrom:
              secretKeyRef:
                key: password
                name: db-login
          image: registry.lab:5000/app:v1
          imagePullPolicy: IfNotPresent
          name: web
          ports:
          - containerPort: 8080
            name: http
            protocol: TCP
          readinessProbe:
            failureThreshold: 3
            httpGet:
              path: /
              port: http
              scheme: HTTP
            periodSeconds: 1
            successThreshold: 1
            timeoutSeconds: 1
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    availableReplicas: 2
    fullyLabeledReplicas: 2
    observedGeneration: 1
    readyReplicas: 2
    replicas: 2
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    annotations:
      ashore.dev/after: Job/migrate
      deployment.kubernetes.io/desired-replicas: "2"
      deployment.kubernetes.io/max-replicas: "3"
      deployment.kubernetes.io/revision: "2"
    creationTimestamp: "2026-12-25T22:23:40Z"
    generation: 1
    labels:
      app: web
      pod-template-hash: 84ff55944d
    name: web-84ff55944d
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: Deployment
      name: web
      uid: 99b7c407-d5ed-4934-8bcb-f5cc27b37ab5
    resourceVersion: "18064"
    uid: d3afd548-f8a8-43de-afd3-6dd288a84b00
  spec:
    replicas: 1
    selector:
      matchLabels:
        app: web
        pod-template-hash: 84ff55944d
    template:
      metadata:
        labels:
          app: web
          pod-template-hash: 84ff55944d
      spec:
        containers:
        - env:
          - name: DB_PASSWORD
            valueFrom:
              secretKeyRef:
                key: pasword
                name: db-login
          image: registry.lab:5000/app:v1
          imagePullPolicy: IfNotPresent
          name: web
          ports:
          - containerPort: 8080
            name: http
            protocol: TCP
          readinessProbe:
            failureThreshold: 3
            httpGet:
              path: /
              port: http
              scheme: HTTP
            periodSeconds: 1
            successThreshold: 1
            timeoutSeconds: 1
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    fullyLabeledReplicas: 1
    observedGeneration: 1
    replicas: 1
- apiVersion: batch/v1
  kind: Job
  metadata:
    creationTimestamp: "2026-12-25T22:23:27Z"
    generation: 1
    labels:
      ashore.dev/app: shop
      ashore.dev/app-namespace: shop
    name: migrate
    namespace: shop
    resourceVersion: "17858"
    uid: 34f255f7-2dfd-4baf-ae64-7dc590e7cd58
  spec:
    backoffLimit: 6
    completionMode: NonIndexed
    completions: 1
    manualSelector: false
    parallelism: 1
    podReplacementPolicy: TerminatingOrFailed
    selector:
      matchLabels:
        batch.kubernetes.io/controller-uid: 34f255f7-2dfd-4baf-ae64-7dc590e7cd58
    suspend: false
    template:
      metadata:
        labels:
          batch.kubernetes.io/controller-uid: 34f255f7-2dfd-4baf-ae64-7dc590e7cd58
          batch.kubernetes.io/job-name: migrate
          controller-uid: 34f255f7-2dfd-4baf-ae64-7dc590e7cd58
          job-name: migrate
      spec:
        containers:
        - command:
          - echo
          - the schema is up to date
          envFrom:
          - secretRef:
              name: db-login
          image: registry.lab:5000/app:v1
          imagePullPolicy: IfNotPresent
          name: migrate
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Never
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    completionTime: "2026-12-25T22:23:31Z"
    conditions:
    - lastProbeTime: "2026-12-25T22:23:31Z"
      lastTransitionTime: "2026-12-25T22:23:31Z"
      message: Reached expected number of succeeded pods
      reason: CompletionsReached
      status: "True"
      type: SuccessCriteriaMet
    - lastProbeTime: "2026-12-25T22:23:31Z"
      lastTransitionTime: "2026-12-25T22:23:31Z"
      message: Reached expected number of succeeded pods
      reason: CompletionsReached
      status: "True"
      type: Complete
    ready: 0
    startTime: "2026-12-25T22:23:27Z"
    succeeded: 1
    terminating: 0
    uncountedTerminatedPods: {}
- apiVersion: ashore.dev/v1
  capturedAt: "2026-12-25T22:24:45.560511017Z"
  kind: Evidence
  logs:
    9c27ffd8-582c-455e-8053-14c1035dfbf8:
      api: |
        dial tcp 10.215.0.7:5432: connection refused
  read:
  - group: ""
    kind: Node
    name: lab
    namespace: ""
  - group: ""
    kind: PersistentVolumeClaim
    namespace: shop
  - group: ""
    kind: Pod
    namespace: shop
  - group: ""
    kind: Secret
    name: db-login
    namespace: shop
  - group: ""
    kind: Service
    namespace: shop
  - group: apps
    kind: DaemonSet
    namespace: shop
  - group: apps
    kind: Deployment
    namespace: shop
  - group: apps
    kind: ReplicaSet
    namespace: shop
  - group: apps
    kind: StatefulSet
    namespace: shop
  - group: batch
    kind: CronJob
    namespace: shop
  - group: batch
    kind: Job
    namespace: shop
  - group: networking.k8s.io
    kind: Ingress
    namespace: shop
  version: 1
kind: List
