apiVersion: v1
items:
- apiVersion: v1
  data:
    ca.crt: |
      -----BEGIN CERTIFICATE-----
      MIIDAzCCAeugAwIBAgIUB0kjOOlL6BYXl2EnNgZ82JWw4bMwDQYJKoZIhvcNAQEL
      BQAwETEPMA0GA1UEAwwGbGFiLWNhMB4XDTI3MDEwMTExMTI1OFoXDTI3MDEzMTEx
      MTI1OFowETEPMA0GA1UEAwwGbGFiLWNhMIIBIjANBgkqhkiG9w0BAQEFAAOCAQ8A
      MIIBCgKCAQEApVz/Kk2QDykqD+VCI9AGLysWDEdnCYJi+S4t1Q7Z2ahPlsKdOtec
      iX4rkfCmCeG3O/y55KBDh+jy9kPkD6sCsQLxSPFD8x/ZCbPS7jvDlXHGyQNF6KFb
      a0/hyvv4kJanbw8ozuv01LwVX7t+LXOrlPlsBEDi3uZHlEUxt5B/mEibTTTKMDvf
      uhNvFuwZ27VFhfyuiTB7dRtxQUfRO4u3sa8H9BHs4RYywSUlV4o6rXeEh1JmKqD3
      YVdWYgZWN2Wg+OQK4FZ7C52ZK0OlKOQciMihxP2wrl+ZNH6GjELRij6gONYWfCo4
      esO8YOHZwTxsBrRNDBy+VxF7W8UR+PgQrQIDAQABo1MwUTAdBgNVHQ4EFgQUbAA/
      jguCn7dMVMaqWWbsCf6WI9owHwYDVR0jBBgwFoAUbAA/jguCn7dMVMaqWWbsCf6W
      I9owDwYDVR0TAQH/BAUwAwEB/zANBgkqhkiG9w0BAQsFAAOCAQEALh2TenNJJEeS
      hzAIbVD9E1jqMOEK5WJF1DRE75Bs8m6AGgAdFdnVmaslgZC1I9RIJGLzDROWY7nn
      k+VoTNMA99RlS3KlJdo2oJzM78Ab5htqKXUvFEWLMHpjm7HiOuqtpUN+TlWtpR/T
      lEILlrVQjexHD3vFj5EsujIHAkxmcSZHT0KA5tklI3hZwlcOGjQFmb3AXNggSGAU
      R3YxsHYF/oYDRYq5xKpIhDZ3aM/QDJ3+KS3tliiUJcaev58+j0SEyd+f4J6G47gn
      Zxl5S5vawmGxTM4TpnFNJVUPcVstW5SwkIqyi6e7MzRlmFRVJuAUVqLtxq+BcBKE
      wUEvYc2htQ==
      -----END CERTIFICATE-----
  kind: ConfigMap
  metadata:
    annotations:
      kubernetes.io/description: Contains a CA bundle that can be used to verify the kube-apiserver when using internal endpoints such as the internal service IP or kubernetes.default.svc. No other usage is guaranteed across distributions of Kubernetes clusters.
    creationTimestamp: "2027-01-01T11:17:42Z"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        "f:data":
          ".": {}
          "f:ca.crt": {}
        "f:metadata":
          "f:annotations":
            ".": {}
            "f:kubernetes.io/description": {}
      manager: kube-controller-manager
      operation: Update
      time: "2027-01-01T11:17:42Z"
    name: kube-root-ca.crt
    namespace: released-7c9017e-dump
    resourceVersion: "476"
    uid: ff8d539a-c0a1-43f6-ba91-c1076c0abb1f
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2027-01-01T11:17:42Z"
    labels:
      kubernetes.io/metadata.name: released-7c9017e-dump
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        "f:metadata":
          "f:labels":
            ".": {}
            "f:kubernetes.io/metadata.name": {}
      manager: kubectl-create
      operation: Update
      time: "2027-01-01T11:17:42Z"
    name: released-7c9017e-dump
    resourceVersion: "474"
    uid: a327d682-fe41-436e-82b5-116f0603f844
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.alpha.kubernetes.io/ttl: "0"
      volumes.kubernetes.io/controller-managed-attach-detach: "true"
    creationTimestamp: "2027-01-01T11:13:06Z"
    labels:
      beta.kubernetes.io/arch: amd64
      beta.kubernetes.io/os: linux
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: lab
      kubernetes.io/os: linux
    name: lab
    resourceVersion: "607"
    uid: 26c9f3b8-2580-41d2-b45a-7fef19e380ee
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
      memory: 24578784Ki
      pods: "250"
    capacity:
      cpu: "2"
      ephemeral-storage: 264212084Ki
      hugepages-1Gi: "0"
      hugepages-2Mi: "0"
      memory: 24681184Ki
      pods: "250"
    conditions:
    - lastHeartbeatTime: "2027-01-01T11:18:12Z"
      lastTransitionTime: "2027-01-01T11:13:06Z"
      message: kubelet has sufficient memory available
      reason: KubeletHasSufficientMemory
      status: "False"
      type: MemoryPressure
    - lastHeartbeatTime: "2027-01-01T11:18:12Z"
      lastTransitionTime: "2027-01-01T11:13:06Z"
      message: kubelet has no disk pressure
      reason: KubeletHasNoDiskPressure
      status: "False"
      type: DiskPressure
    - lastHeartbeatTime: "2027-01-01T11:18:12Z"
      lastTransitionTime: "2027-01-01T11:13:06Z"
      message: kubelet has sufficient PID available
      reason: KubeletHasSufficientPID
      status: "False"
      type: PIDPressure
    - lastHeartbeatTime: "2027-01-01T11:18:12Z"
      lastTransitionTime: "2027-01-01T11:13:06Z"
      message: kubelet is posting ready status
      reason: KubeletReady
      status: "True"
      type: Ready
    daemonEndpoints:
      kubeletEndpoint:
        Port: 10250
    images:
    - names:
      - registry.lab:5000/pause@sha256:4d948a92e77a127ae4da867076a4d2ee8cba30bba0ed400cd9d8cc9a1112ce11
      - registry.lab:5000/pause:1
      sizeBytes: 1103361
    - names:
      - registry.lab:5000/app@sha256:aa0099f3b343685a8d6fbc0605ebc1ba2c9aa9385786fcee46984088f3186567
      - registry.lab:5000/app:v1
      sizeBytes: 1103316
    nodeInfo:
      architecture: amd64
      containerRuntimeVersion: containerd://1.6.20
      kubeProxyVersion: ""
      kubeletVersion: v1.34.3
      operatingSystem: linux
      osImage: Debian GNU/Linux 12 (bookworm)
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2027-01-01T11:17:43Z"
    generateName: crashing-5b9564b45-
    generation: 1
    labels:
      app: crashing
      pod-template-hash: 5b9564b45
    name: crashing-5b9564b45-t6pf8
    namespace: released-7c9017e-dump
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: ReplicaSet
      name: crashing-5b9564b45
      uid: 978899a1-511b-4b1b-8069-3fc9e81d97ce
    resourceVersion: "609"
    uid: 9ae31ee2-8d2c-485f-8b8f-a7e8f4bf82ee
  spec:
    containers:
    - command:
      - sh
      - -c
      - echo no database; exit 3
      image: registry.lab:5000/app:v1
      imagePullPolicy: IfNotPresent
      name: app
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-s4ptk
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
    terminationGracePeriodSeconds: 1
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
    - name: kube-api-access-s4ptk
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
      lastTransitionTime: "2027-01-01T11:17:44Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2027-01-01T11:17:43Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2027-01-01T11:17:43Z"
      message: "containers with unready status: [app]"
      observedGeneration: 1
      reason: ContainersNotReady
      status: "False"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2027-01-01T11:17:43Z"
      message: "containers with unready status: [app]"
      observedGeneration: 1
      reason: ContainersNotReady
      status: "False"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2027-01-01T11:17:43Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - containerID: containerd://2f24c52d440049531229743d9bcbdf6354af2ec44f616eff5c8a7a0148a8b92a
      image: registry.lab:5000/app:v1
      imageID: registry.lab:5000/app@sha256:aa0099f3b343685a8d6fbc0605ebc1ba2c9aa9385786fcee46984088f3186567
      lastState:
        terminated:
          containerID: containerd://2f24c52d440049531229743d9bcbdf6354af2ec44f616eff5c8a7a0148a8b92a
          exitCode: 3
          finishedAt: "2027-01-01T11:17:58Z"
          reason: Error
          startedAt: "2027-01-01T11:17:58Z"
      name: app
      ready: false
      resources: {}
      restartCount: 2
      started: false
      state:
        waiting:
          message: back-off 20s restarting failed container=app pod=crashing-5b9564b45-t6pf8_released-7c9017e-dump(9ae31ee2-8d2c-485f-8b8f-a7e8f4bf82ee)
          reason: CrashLoopBackOff
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-s4ptk
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: "10.213.0.2"
    hostIPs:
    - ip: "10.213.0.2"
    observedGeneration: 1
    phase: Running
    podIP: "10.214.0.2"
    podIPs:
    - ip: "10.214.0.2"
    qosClass: BestEffort
    startTime: "2027-01-01T11:17:43Z"
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2027-01-01T11:17:43Z"
    generateName: good-6b6ffc5576-
    generation: 1
    labels:
      app: good
      pod-template-hash: 6b6ffc5576
    name: good-6b6ffc5576-fclx4
    namespace: released-7c9017e-dump
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: ReplicaSet
      name: good-6b6ffc5576
      uid: cfa76151-16ec-488d-8618-e7c05db4d116
    resourceVersion: "553"
    uid: d4d2b36d-e954-4996-9ab1-d317dee05791
  spec:
    containers:
    - image: registry.lab:5000/app:v1
      imagePullPolicy: IfNotPresent
      name: app
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-pr7qb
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
    terminationGracePeriodSeconds: 1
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
    - name: kube-api-access-pr7qb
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
      lastTransitionTime: "2027-01-01T11:17:44Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2027-01-01T11:17:43Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2027-01-01T11:17:44Z"
      observedGeneration: 1
      status: "True"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2027-01-01T11:17:44Z"
      observedGeneration: 1
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2027-01-01T11:17:43Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - containerID: containerd://90369342c998d0bfe4928ff4c2657be787c698ce8ab6a30b0f8c2c49091f21b4
      image: registry.lab:5000/app:v1
      imageID: registry.lab:5000/app@sha256:aa0099f3b343685a8d6fbc0605ebc1ba2c9aa9385786fcee46984088f3186567
      lastState: {}
      name: app
      ready: true
      resources: {}
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2027-01-01T11:17:44Z"
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-pr7qb
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: "10.213.0.2"
    hostIPs:
    - ip: "10.213.0.2"
    observedGeneration: 1
    phase: Running
    podIP: "10.214.0.3"
    podIPs:
    - ip: "10.214.0.3"
    qosClass: BestEffort
    startTime: "2027-01-01T11:17:43Z"
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2027-01-01T11:17:43Z"
    generateName: unconfigured-5cf47b4bd4-
    generation: 1
    labels:
      app: unconfigured
      pod-template-hash: 5cf47b4bd4
    name: unconfigured-5cf47b4bd4-44kkh
    namespace: released-7c9017e-dump
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: ReplicaSet
      name: unconfigured-5cf47b4bd4
      uid: 00b62acf-7e8f-492b-bd4d-1cddb5411ded
    resourceVersion: "555"
    uid: d1b77e21-9586-4425-ac46-eefbd6228e35
  spec:
    containers:
    - envFrom:
      - secretRef:
          name: absent
      image: registry.lab:5000/app:v1
      imagePullPolicy: IfNotPresent
      name: app
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-6crhv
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
    terminationGracePeriodSeconds: 1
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
    - name: kube-api-access-6crhv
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
      lastTransitionTime: "2027-01-01T11:17:44Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2027-01-01T11:17:43Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2027-01-01T11:17:43Z"
      message: "containers with unready status: [app]"
      observedGeneration: 1
      reason: ContainersNotReady
      status: "False"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2027-01-01T11:17:43Z"
      message: "containers with unready status: [app]"
      observedGeneration: 1
      reason: ContainersNotReady
      status: "False"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2027-01-01T11:17:43Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - image: registry.lab:5000/app:v1
      imageID: ""
      lastState: {}
      name: app
      ready: false
      restartCount: 0
      started: false
      state:
        waiting:
          message: secret "absent" not found
          reason: CreateContainerConfigError
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-6crhv
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: "10.213.0.2"
    hostIPs:
    - ip: "10.213.0.2"
    observedGeneration: 1
    phase: Pending
    podIP: "10.214.0.4"
    podIPs:
    - ip: "10.214.0.4"
    qosClass: BestEffort
    startTime: "2027-01-01T11:17:43Z"
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2027-01-01T11:17:43Z"
    generateName: untagged-7756757fbb-
    generation: 1
    labels:
      app: untagged
      pod-template-hash: 7756757fbb
    name: untagged-7756757fbb-gt98q
    namespace: released-7c9017e-dump
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: ReplicaSet
      name: untagged-7756757fbb
      uid: 265cdd8c-ff0a-4a3b-bd2a-32000c788e3e
    resourceVersion: "596"
    uid: 621e1906-4be1-4ec6-aa30-f4136667d84a
  spec:
    containers:
    - image: registry.lab:5000/app:absent
      imagePullPolicy: IfNotPresent
      name: app
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-b5wgq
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
    terminationGracePeriodSeconds: 1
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
    - name: kube-api-access-b5wgq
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
      lastTransitionTime: "2027-01-01T11:17:44Z"
      observedGeneration: 1
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2027-01-01T11:17:43Z"
      observedGeneration: 1
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2027-01-01T11:17:43Z"
      message: "containers with unready status: [app]"
      observedGeneration: 1
      reason: ContainersNotReady
      status: "False"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2027-01-01T11:17:43Z"
      message: "containers with unready status: [app]"
      observedGeneration: 1
      reason: ContainersNotReady
      status: "False"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2027-01-01T11:17:43Z"
      observedGeneration: 1
      status: "True"
      type: PodScheduled
    containerStatuses:
    - image: registry.lab:5000/app:absent
      imageID: ""
      lastState: {}
      name: app
      ready: false
      restartCount: 0
      started: false
      state:
        waiting:
          message: "rpc error: code = NotFound desc = failed to pull and unpack image \"registry.lab:5000/app:absent\": failed to resolve reference \"registry.lab:5000/app:absent\": registry.lab:5000/app:absent: not found"
          reason: ErrImagePull
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-b5wgq
        readOnly: true
        recursiveReadOnly: Disabled
    hostIP: "10.213.0.2"
    hostIPs:
    - ip: "10.213.0.2"
    observedGeneration: 1
    phase: Pending
    podIP: "10.214.0.5"
    podIPs:
    - ip: "10.214.0.5"
    qosClass: BestEffort
    startTime: "2027-01-01T11:17:43Z"
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata:
    creationTimestamp: "2027-01-01T11:13:02Z"
    labels:
      kube-aggregator.kubernetes.io/automanaged: onstart
    name: v1.
    resourceVersion: "11"
    uid: 77952188-3769-40f1-8c8c-17381a63c06b
  spec:
    groupPriorityMinimum: 18000
    version: v1
    versionPriority: 1
  status:
    conditions:
    - lastTransitionTime: "2027-01-01T11:13:02Z"
      message: Local APIServices are always available
      reason: Local
      status: "True"
      type: Available
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata:
    creationTimestamp: "2027-01-01T11:13:02Z"
    labels:
      kube-aggregator.kubernetes.io/automanaged: onstart
    name: v1.admissionregistration.k8s.io
    resourceVersion: "10"
    uid: 2f113d1e-73d2-45ae-9c46-6cf6261bfbe6
  spec:
    group: admissionregistration.k8s.io
    groupPriorityMinimum: 16700
    version: v1
    versionPriority: 15
  status:
    conditions:
    - lastTransitionTime: "2027-01-01T11:13:02Z"
      message: Local APIServices are always available
      reason: Local
      status: "True"
      type: Available
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata:
    creationTimestamp: "2027-01-01T11:13:02Z"
    labels:
      kube-aggregator.kubernetes.io/automanaged: onstart
    name: v1.apiextensions.k8s.io
    resourceVersion: "9"
    uid: 72c6b1e9-78aa-4827-a715-9362e1c219bc
  spec:
    group: apiextensions.k8s.io
    groupPriorityMinimum: 16700
    version: v1
    versionPriority: 15
  status:
    conditions:
    - lastTransitionTime: "2027-01-01T11:13:02Z"
      message: Local APIServices are always available
      reason: Local
      status: "True"
      type: Available
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata:
    creationTimestamp: "2027-01-01T11:13:02Z"
    labels:
      kube-aggregator.kubernetes.io/automanaged: onstart
    name: v1.apps
    resourceVersion: "8"
    uid: 9e82fb6f-0769-46a5-b12e-e29e738fd436
  spec:
    group: apps
    groupPriorityMinimum: 17800
    version: v1
    versionPriority: 15
  status:
    conditions:
    - lastTransitionTime: "2027-01-01T11:13:02Z"
      message: Local APIServices are always available
      reason: Local
      status: "True"
      type: Available
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata:
    creationTimestamp: "2027-01-01T11:13:02Z"
    labels:
      kube-aggregator.kubernetes.io/automanaged: onstart
    name: v1.authentication.k8s.io
    resourceVersion: "12"
    uid: 60822355-9caa-41d4-8ffc-4a52a0b5d45f
  spec:
    group: authentication.k8s.io
    groupPriorityMinimum: 17700
    version: v1
    versionPriority: 15
  status:
    conditions:
    - lastTransitionTime: "2027-01-01T11:13:02Z"
      message: Local APIServices are always available
      reason: Local
      status: "True"
      type: Available
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata:
    creationTimestamp: "2027-01-01T11:13:02Z"
    labels:
      kube-aggregator.kubernetes.io/automanaged: onstart
    name: v1.authorization.k8s.io
    resourceVersion: "15"
    uid: 85c7d46e-4953-47b4-9745-2d6cfa5ddf36
  spec:
    group: authorization.k8s.io
    groupPriorityMinimum: 17600
    version: v1
    versionPriority: 15
  status:
    conditions:
    - lastTransitionTime: "2027-01-01T11:13:02Z"
      message: Local APIServices are always available
      reason: Local
      status: "True"
      type: Available
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata:
    creationTimestamp: "2027-01-01T11:13:02Z"
    labels:
      kube-aggregator.kubernetes.io/automanaged: onstart
    name: v1.autoscaling
    resourceVersion: "17"
    uid: 431726b1-1e54-48a0-acfc-315429f945c5
  spec:
    group: autoscaling
    groupPriorityMinimum: 17500
    version: v1
    versionPriority: 15
  status:
    conditions:
    - lastTransitionTime: "2027-01-01T11:13:02Z"
      message: Local APIServices are always available
      reason: Local
      status: "True"
      type: Available
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata:
    creationTimestamp: "2027-01-01T11:13:02Z"
    labels:
      kube-aggregator.kubernetes.io/automanaged: onstart
    name: v1.batch
    resourceVersion: "23"
    uid: 21ec45c1-bd87-4462-895b-9c509ab696fe
  spec:
    group: batch
    groupPriorityMinimum: 17400
    version: v1
    versionPriority: 15
  status:
    conditions:
    - lastTransitionTime: "2027-01-01T11:13:02Z"
      message: Local APIServices are always available
      reason: Local
      status: "True"
      type: Available
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata:
    creationTimestamp: "2027-01-01T11:13:02Z"
    labels:
      kube-aggregator.kubernetes.io/automanaged: onstart
    name: v1.certificates.k8s.io
    resourceVersion: "14"
    uid: 31a934d9-4f0c-4aab-936d-2668755df8b4
  spec:
    group: certificates.k8s.io
    groupPriorityMinimum: 17300
    version: v1
    versionPriority: 15
  status:
    conditions:
    - lastTransitionTime: "2027-01-01T11:13:02Z"
      message: Local APIServices are always available
      reason: Local
      status: "True"
      type: Available
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata:
    creationTimestamp: "2027-01-01T11:13:02Z"
    labels:
      kube-aggregator.kubernetes.io/automanaged: onstart
    name: v1.coordination.k8s.io
    resourceVersion: "20"
    uid: 0a0dccfd-ef11-474b-8e79-122117190d64
  spec:
    group: coordination.k8s.io
    groupPriorityMinimum: 16500
    version: v1
    versionPriority: 15
  status:
    conditions:
    - lastTransitionTime: "2027-01-01T11:13:02Z"
      message: Local APIServices are always available
      reason: Local
      status: "True"
      type: Available
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata:
    creationTimestamp: "2027-01-01T11:13:02Z"
    labels:
      kube-aggregator.kubernetes.io/automanaged: onstart
    name: v1.discovery.k8s.io
    resourceVersion: "19"
    uid: 87d8a4f4-0e6b-4dd1-bb32-3c09e07a8853
  spec:
    group: discovery.k8s.io
    groupPriorityMinimum: 16200
    version: v1
    versionPriority: 15
  status:
    conditions:
    - lastTransitionTime: "2027-01-01T11:13:02Z"
      message: Local APIServices are always available
      reason: Local
      status: "True"
      type: Available
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata:
    creationTimestamp: "2027-01-01T11:13:02Z"
    labels:
      kube-aggregator.kubernetes.io/automanaged: onstart
    name: v1.events.k8s.io
    resourceVersion: "21"
    uid: 620c3575-5d8b-46a6-aa7c-73cf56e240f0
  spec:
    group: events.k8s.io
    groupPriorityMinimum: 17750
    version: v1
    versionPriority: 15
  status:
    conditions:
    - lastTransitionTime: "2027-01-01T11:13:02Z"
      message: Local APIServices are always available
      reason: Local
      status: "True"
      type: Available
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata:
    creationTimestamp: "2027-01-01T11:13:02Z"
    labels:
      kube-aggregator.kubernetes.io/automanaged: onstart
    name: v1.flowcontrol.apiserver.k8s.io
    resourceVersion: "33"
    uid: 83d49fa2-00f7-4768-9e46-2f320f1fa72f
  spec:
    group: flowcontrol.apiserver.k8s.io
    groupPriorityMinimum: 16100
    version: v1
    versionPriority: 21
  status:
    conditions:
    - lastTransitionTime: "2027-01-01T11:13:02Z"
      message: Local APIServices are always available
      reason: Local
      status: "True"
      type: Available
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata:
    creationTimestamp: "2027-01-01T11:18:08Z"
    labels:
      kube-aggregator.kubernetes.io/automanaged: "true"
    name: v1.g14953.objects.example
    resourceVersion: "592"
    uid: cd76268d-147a-4346-9789-9c794504d847
  spec:
    group: g14953.objects.example
    groupPriorityMinimum: 1000
    version: v1
    versionPriority: 100
  status:
    conditions:
    - lastTransitionTime: "2027-01-01T11:18:08Z"
      message: Local APIServices are always available
      reason: Local
      status: "True"
      type: Available
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata:
    creationTimestamp: "2027-01-01T11:13:02Z"
    labels:
      kube-aggregator.kubernetes.io/automanaged: onstart
    name: v1.networking.k8s.io
    resourceVersion: "30"
    uid: 3e9f1d4c-fdcf-4ac4-99d9-1da4f9c86afc
  spec:
    group: networking.k8s.io
    groupPriorityMinimum: 17200
    version: v1
    versionPriority: 15
  status:
    conditions:
    - lastTransitionTime: "2027-01-01T11:13:02Z"
      message: Local APIServices are always available
      reason: Local
      status: "True"
      type: Available
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata:
    creationTimestamp: "2027-01-01T11:13:02Z"
    labels:
      kube-aggregator.kubernetes.io/automanaged: onstart
    name: v1.node.k8s.io
    resourceVersion: "29"
    uid: ae45664e-6ad7-4d62-a0c3-6d8141efbd1e
  spec:
    group: node.k8s.io
    groupPriorityMinimum: 16300
    version: v1
    versionPriority: 15
  status:
    conditions:
    - lastTransitionTime: "2027-01-01T11:13:02Z"
      message: Local APIServices are always available
      reason: Local
      status: "True"
      type: Available
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata:
    creationTimestamp: "2027-01-01T11:13:02Z"
    labels:
      kube-aggregator.kubernetes.io/automanaged: onstart
    name: v1.policy
    resourceVersion: "28"
    uid: 7fc551b7-de73-475c-880b-44e7dd29a458
  spec:
    group: policy
    groupPriorityMinimum: 17100
    version: v1
    versionPriority: 15
  status:
    conditions:
    - lastTransitionTime: "2027-01-01T11:13:02Z"
      message: Local APIServices are always available
      reason: Local
      status: "True"
      type: Available
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata:
    creationTimestamp: "2027-01-01T11:13:02Z"
    labels:
      kube-aggregator.kubernetes.io/automanaged: onstart
    name: v1.rbac.authorization.k8s.io
    resourceVersion: "26"
    uid: 52ccafee-79dc-485a-b093-d7e3a216dcde
  spec:
    group: rbac.authorization.k8s.io
    groupPriorityMinimum: 17000
    version: v1
    versionPriority: 15
  status:
    conditions:
    - lastTransitionTime: "2027-01-01T11:13:02Z"
      message: Local APIServices are always available
      reason: Local
      status: "True"
      type: Available
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata:
    creationTimestamp: "2027-01-01T11:13:02Z"
    labels:
      kube-aggregator.kubernetes.io/automanaged: onstart
    name: v1.resource.k8s.io
    resourceVersion: "35"
    uid: bd383f5c-beba-4517-a843-0f748c8eec71
  spec:
    group: resource.k8s.io
    groupPriorityMinimum: 16200
    version: v1
    versionPriority: 21
  status:
    conditions:
    - lastTransitionTime: "2027-01-01T11:13:02Z"
      message: Local APIServices are always available
      reason: Local
      status: "True"
      type: Available
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata:
    creationTimestamp: "2027-01-01T11:13:02Z"
    labels:
      kube-aggregator.kubernetes.io/automanaged: onstart
    name: v1.scheduling.k8s.io
    resourceVersion: "32"
    uid: 3638d639-42a6-4faa-b25a-32452d97ce17
  spec:
    group: scheduling.k8s.io
    groupPriorityMinimum: 16600
    version: v1
    versionPriority: 15
  status:
    conditions:
    - lastTransitionTime: "2027-01-01T11:13:02Z"
      message: Local APIServices are always available
      reason: Local
      status: "True"
      type: Available
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata:
    creationTimestamp: "2027-01-01T11:13:02Z"
    labels:
      kube-aggregator.kubernetes.io/automanaged: onstart
    name: v1.storage.k8s.io
    resourceVersion: "34"
    uid: b4aa534f-6991-4b0f-af22-ae9a991b736b
  spec:
    group: storage.k8s.io
    groupPriorityMinimum: 16800
    version: v1
    versionPriority: 15
  status:
    conditions:
    - lastTransitionTime: "2027-01-01T11:13:02Z"
      message: Local APIServices are always available
      reason: Local
      status: "True"
      type: Available
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata:
    creationTimestamp: "2027-01-01T11:13:02Z"
    labels:
      kube-aggregator.kubernetes.io/automanaged: onstart
    name: v2.autoscaling
    resourceVersion: "22"
    uid: 1bad3f8c-93ed-4b33-b779-b69bbc1ff6c5
  spec:
    group: autoscaling
    groupPriorityMinimum: 17500
    version: v2
    versionPriority: 30
  status:
    conditions:
    - lastTransitionTime: "2027-01-01T11:13:02Z"
      message: Local APIServices are always available
      reason: Local
      status: "True"
      type: Available
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata:
    creationTimestamp: "2027-01-01T11:18:08Z"
    labels:
      kube-aggregator.kubernetes.io/automanaged: "true"
    name: v2.g14953.objects.example
    resourceVersion: "591"
    uid: afd5df22-c405-4aae-b0d5-8a066a574acf
  spec:
    group: g14953.objects.example
    groupPriorityMinimum: 1000
    version: v2
    versionPriority: 100
  status:
    conditions:
    - lastTransitionTime: "2027-01-01T11:18:08Z"
      message: Local APIServices are always available
      reason: Local
      status: "True"
      type: Available
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      deployment.kubernetes.io/revision: "1"
    creationTimestamp: "2027-01-01T11:17:43Z"
    generation: 1
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        "f:spec":
          "f:selector": {}
          "f:template":
            "f:metadata":
              "f:labels":
                "f:app": {}
            "f:spec":
              "f:containers":
                "k:{\"name\":\"app\"}":
                  ".": {}
                  "f:command": {}
                  "f:image": {}
                  "f:name": {}
              "f:terminationGracePeriodSeconds": {}
      manager: ashore
      operation: Apply
      time: "2027-01-01T11:17:43Z"
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        "f:metadata":
          "f:annotations":
            ".": {}
            "f:deployment.kubernetes.io/revision": {}
        "f:status":
          "f:conditions":
            ".": {}
            "k:{\"type\":\"Available\"}":
              ".": {}
              "f:lastTransitionTime": {}
              "f:lastUpdateTime": {}
              "f:message": {}
              "f:reason": {}
              "f:status": {}
              "f:type": {}
            "k:{\"type\":\"Progressing\"}":
              ".": {}
              "f:lastTransitionTime": {}
              "f:lastUpdateTime": {}
              "f:message": {}
              "f:reason": {}
              "f:status": {}
              "f:type": {}
          "f:observedGeneration": {}
          "f:replicas": {}
          "f:unavailableReplicas": {}
          "f:updatedReplicas": {}
      manager: kube-controller-manager
      operation: Update
      subresource: status
      time: "2027-01-01T11:17:43Z"
    name: crashing
    namespace: released-7c9017e-dump
    resourceVersion: "521"
    uid: 12131c3c-12c5-4330-8da1-f8fa107d2add
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: crashing
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: crashing
      spec:
        containers:
        - command:
          - sh
          - -c
          - echo no database; exit 3
          image: registry.lab:5000/app:v1
          imagePullPolicy: IfNotPresent
          name: app
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 1
  status:
    conditions:
    - lastTransitionTime: "2027-01-01T11:17:43Z"
      lastUpdateTime: "2027-01-01T11:17:43Z"
      message: Deployment does not have minimum availability.
      reason: MinimumReplicasUnavailable
      status: "False"
      type: Available
    - lastTransitionTime: "2027-01-01T11:17:43Z"
      lastUpdateTime: "2027-01-01T11:17:43Z"
      message: ReplicaSet "crashing-5b9564b45" is progressing.
      reason: ReplicaSetUpdated
      status: "True"
      type: Progressing
    observedGeneration: 1
    replicas: 1
    unavailableReplicas: 1
    updatedReplicas: 1
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      deployment.kubernetes.io/revision: "1"
    creationTimestamp: "2027-01-01T11:17:43Z"
    generation: 1
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        "f:spec":
          "f:selector": {}
          "f:template":
            "f:metadata":
              "f:labels":
                "f:app": {}
            "f:spec":
              "f:containers":
                "k:{\"name\":\"app\"}":
                  ".": {}
                  "f:image": {}
                  "f:name": {}
              "f:terminationGracePeriodSeconds": {}
      manager: ashore
      operation: Apply
      time: "2027-01-01T11:17:43Z"
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        "f:metadata":
          "f:annotations":
            ".": {}
            "f:deployment.kubernetes.io/revision": {}
        "f:status":
          "f:availableReplicas": {}
          "f:conditions":
            ".": {}
            "k:{\"type\":\"Available\"}":
              ".": {}
              "f:lastTransitionTime": {}
              "f:lastUpdateTime": {}
              "f:message": {}
              "f:reason": {}
              "f:status": {}
              "f:type": {}
            "k:{\"type\":\"Progressing\"}":
              ".": {}
              "f:lastTransitionTime": {}
              "f:lastUpdateTime": {}
              "f:message": {}
              "f:reason": {}
              "f:status": {}
              "f:type": {}
          "f:observedGeneration": {}
          "f:readyReplicas": {}
          "f:replicas": {}
          "f:updatedReplicas": {}
      manager: kube-controller-manager
      operation: Update
      subresource: status
      time: "2027-01-01T11:17:44Z"
    name: good
    namespace: released-7c9017e-dump
    resourceVersion: "556"
    uid: 85db052d-0e02-4cfb-b4a0-96dcf9c0755a
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: good
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: good
      spec:
        containers:
        - image: registry.lab:5000/app:v1
          imagePullPolicy: IfNotPresent
          name: app
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 1
  status:
    availableReplicas: 1
    conditions:
    - lastTransitionTime: "2027-01-01T11:17:44Z"
      lastUpdateTime: "2027-01-01T11:17:44Z"
      message: Deployment has minimum availability.
      reason: MinimumReplicasAvailable
      status: "True"
      type: Available
    - lastTransitionTime: "2027-01-01T11:17:43Z"
      lastUpdateTime: "2027-01-01T11:17:44Z"
      message: ReplicaSet "good-6b6ffc5576" has successfully progressed.
      reason: NewReplicaSetAvailable
      status: "True"
      type: Progressing
    observedGeneration: 1
    readyReplicas: 1
    replicas: 1
    updatedReplicas: 1
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      deployment.kubernetes.io/revision: "1"
    creationTimestamp: "2027-01-01T11:17:43Z"
    generation: 1
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        "f:spec":
          "f:selector": {}
          "f:template":
            "f:metadata":
              "f:labels":
                "f:app": {}
            "f:spec":
              "f:containers":
                "k:{\"name\":\"app\"}":
                  ".": {}
                  "f:envFrom": {}
                  "f:image": {}
                  "f:name": {}
              "f:terminationGracePeriodSeconds": {}
      manager: ashore
      operation: Apply
      time: "2027-01-01T11:17:43Z"
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        "f:metadata":
          "f:annotations":
            ".": {}
            "f:deployment.kubernetes.io/revision": {}
        "f:status":
          "f:conditions":
            ".": {}
            "k:{\"type\":\"Available\"}":
              ".": {}
              "f:lastTransitionTime": {}
              "f:lastUpdateTime": {}
              "f:message": {}
              "f:reason": {}
              "f:status": {}
              "f:type": {}
            "k:{\"type\":\"Progressing\"}":
              ".": {}
              "f:lastTransitionTime": {}
              "f:lastUpdateTime": {}
              "f:message": {}
              "f:reason": {}
              "f:status": {}
              "f:type": {}
          "f:observedGeneration": {}
          "f:replicas": {}
          "f:unavailableReplicas": {}
          "f:updatedReplicas": {}
      manager: kube-controller-manager
      operation: Update
      subresource: status
      time: "2027-01-01T11:17:43Z"
    name: unconfigured
    namespace: released-7c9017e-dump
    resourceVersion: "519"
    uid: e611a1e1-b2c2-4c3c-adf7-a89bcfc7b6f4
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: unconfigured
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: unconfigured
      spec:
        containers:
        - envFrom:
          - secretRef:
              name: absent
          image: registry.lab:5000/app:v1
          imagePullPolicy: IfNotPresent
          name: app
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 1
  status:
    conditions:
    - lastTransitionTime: "2027-01-01T11:17:43Z"
      lastUpdateTime: "2027-01-01T11:17:43Z"
      message: Deployment does not have minimum availability.
      reason: MinimumReplicasUnavailable
      status: "False"
      type: Available
    - lastTransitionTime: "2027-01-01T11:17:43Z"
      lastUpdateTime: "2027-01-01T11:17:43Z"
      message: ReplicaSet "unconfigured-5cf47b4bd4" is progressing.
      reason: ReplicaSetUpdated
      status: "True"
      type: Progressing
    observedGeneration: 1
    replicas: 1
    unavailableReplicas: 1
    updatedReplicas: 1
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      deployment.kubernetes.io/revision: "1"
    creationTimestamp: "2027-01-01T11:17:43Z"
    generation: 1
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        "f:spec":
          "f:selector": {}
          "f:template":
            "f:metadata":
              "f:labels":
                "f:app": {}
            "f:spec":
              "f:containers":
                "k:{\"name\":\"app\"}":
                  ".": {}
                  "f:image": {}
                  "f:name": {}
              "f:terminationGracePeriodSeconds": {}
      manager: ashore
      operation: Apply
      time: "2027-01-01T11:17:43Z"
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        "f:metadata":
          "f:annotations":
            ".": {}
            "f:deployment.kubernetes.io/revision": {}
        "f:status":
          "f:conditions":
            ".": {}
            "k:{\"type\":\"Available\"}":
              ".": {}
              "f:lastTransitionTime": {}
              "f:lastUpdateTime": {}
              "f:message": {}
              "f:reason": {}
              "f:status": {}
              "f:type": {}
            "k:{\"type\":\"Progressing\"}":
              ".": {}
              "f:lastTransitionTime": {}
              "f:lastUpdateTime": {}
              "f:message": {}
              "f:reason": {}
              "f:status": {}
              "f:type": {}
          "f:observedGeneration": {}
          "f:replicas": {}
          "f:unavailableReplicas": {}
          "f:updatedReplicas": {}
      manager: kube-controller-manager
      operation: Update
      subresource: status
      time: "2027-01-01T11:17:43Z"
    name: untagged
    namespace: released-7c9017e-dump
    resourceVersion: "523"
    uid: fd8d1d21-c4d3-4dae-9fa3-81a53818ac0b
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: untagged
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: untagged
      spec:
        containers:
        - image: registry.lab:5000/app:absent
          imagePullPolicy: IfNotPresent
          name: app
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 1
  status:
    conditions:
    - lastTransitionTime: "2027-01-01T11:17:43Z"
      lastUpdateTime: "2027-01-01T11:17:43Z"
      message: Deployment does not have minimum availability.
      reason: MinimumReplicasUnavailable
      status: "False"
      type: Available
    - lastTransitionTime: "2027-01-01T11:17:43Z"
      lastUpdateTime: "2027-01-01T11:17:43Z"
      message: ReplicaSet "untagged-7756757fbb" is progressing.
      reason: ReplicaSetUpdated
      status: "True"
      type: Progressing
    observedGeneration: 1
    replicas: 1
    unavailableReplicas: 1
    updatedReplicas: 1
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    annotations:
      deployment.kubernetes.io/desired-replicas: "1"
      deployment.kubernetes.io/max-replicas: "2"
      deployment.kubernetes.io/revision: "1"
    creationTimestamp: "2027-01-01T11:17:43Z"
    generation: 1
    labels:
      app: crashing
      pod-template-hash: 5b9564b45
    name: crashing-5b9564b45
    namespace: released-7c9017e-dump
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: Deployment
      name: crashing
      uid: 12131c3c-12c5-4330-8da1-f8fa107d2add
    resourceVersion: "511"
    uid: 978899a1-511b-4b1b-8069-3fc9e81d97ce
  spec:
    replicas: 1
    selector:
      matchLabels:
        app: crashing
        pod-template-hash: 5b9564b45
    template:
      metadata:
        labels:
          app: crashing
          pod-template-hash: 5b9564b45
      spec:
        containers:
        - command:
          - sh
          - -c
          - echo no database; exit 3
          image: registry.lab:5000/app:v1
          imagePullPolicy: IfNotPresent
          name: app
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 1
  status:
    fullyLabeledReplicas: 1
    observedGeneration: 1
    replicas: 1
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    annotations:
      deployment.kubernetes.io/desired-replicas: "1"
      deployment.kubernetes.io/max-replicas: "2"
      deployment.kubernetes.io/revision: "1"
    creationTimestamp: "2027-01-01T11:17:43Z"
    generation: 1
    labels:
      app: good
      pod-template-hash: 6b6ffc5576
    name: good-6b6ffc5576
    namespace: released-7c9017e-dump
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: Deployment
      name: good
      uid: 85db052d-0e02-4cfb-b4a0-96dcf9c0755a
    resourceVersion: "554"
    uid: cfa76151-16ec-488d-8618-e7c05db4d116
  spec:
    replicas: 1
    selector:
      matchLabels:
        app: good
        pod-template-hash: 6b6ffc5576
    template:
      metadata:
        labels:
          app: good
          pod-template-hash: 6b6ffc5576
      spec:
        containers:
        - image: registry.lab:5000/app:v1
          imagePullPolicy: IfNotPresent
          name: app
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 1
  status:
    availableReplicas: 1
    fullyLabeledReplicas: 1
    observedGeneration: 1
    readyReplicas: 1
    replicas: 1
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    annotations:
      deployment.kubernetes.io/desired-replicas: "1"
      deployment.kubernetes.io/max-replicas: "2"
      deployment.kubernetes.io/revision: "1"
    creationTimestamp: "2027-01-01T11:17:43Z"
    generation: 1
    labels:
      app: unconfigured
      pod-template-hash: 5cf47b4bd4
    name: unconfigured-5cf47b4bd4
    namespace: released-7c9017e-dump
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: Deployment
      name: unconfigured
      uid: e611a1e1-b2c2-4c3c-adf7-a89bcfc7b6f4
    resourceVersion: "513"
    uid: 00b62acf-7e8f-492b-bd4d-1cddb5411ded
  spec:
    replicas: 1
    selector:
      matchLabels:
        app: unconfigured
        pod-template-hash: 5cf47b4bd4
    template:
      metadata:
        labels:
          app: unconfigured
          pod-template-hash: 5cf47b4bd4
      spec:
        containers:
        - envFrom:
          - secretRef:
              name: absent
          image: registry.lab:5000/app:v1
          imagePullPolicy: IfNotPresent
          name: app
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 1
  status:
    fullyLabeledReplicas: 1
    observedGeneration: 1
    replicas: 1
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    annotations:
      deployment.kubernetes.io/desired-replicas: "1"
      deployment.kubernetes.io/max-replicas: "2"
      deployment.kubernetes.io/revision: "1"
    creationTimestamp: "2027-01-01T11:17:43Z"
    generation: 1
    labels:
      app: untagged
      pod-template-hash: 7756757fbb
    name: untagged-7756757fbb
    namespace: released-7c9017e-dump
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: Deployment
      name: untagged
      uid: fd8d1d21-c4d3-4dae-9fa3-81a53818ac0b
    resourceVersion: "520"
    uid: 265cdd8c-ff0a-4a3b-bd2a-32000c788e3e
  spec:
    replicas: 1
    selector:
      matchLabels:
        app: untagged
        pod-template-hash: 7756757fbb
    template:
      metadata:
        labels:
          app: untagged
          pod-template-hash: 7756757fbb
      spec:
        containers:
        - image: registry.lab:5000/app:absent
          imagePullPolicy: IfNotPresent
          name: app
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 1
  status:
    fullyLabeledReplicas: 1
    observedGeneration: 1
    replicas: 1
- apiVersion: ashore.dev/v1
  capturedAt: "2027-01-01T11:18:13.31153877Z"
  kind: Evidence
  logs:
    9ae31ee2-8d2c-485f-8b8f-a7e8f4bf82ee:
      app: |
        2027-01-01T11:17:58.117143342Z no database
  names:
  - - group: ""
      kind: Secret
      namespace: released-7c9017e-dump
    - []
  read:
  - group: ""
    kind: ConfigMap
    name: kube-root-ca.crt
    namespace: released-7c9017e-dump
  - group: ""
    kind: Namespace
    name: released-7c9017e-dump
    namespace: ""
  - group: ""
    kind: Node
    name: lab
    namespace: ""
  - group: ""
    kind: PersistentVolumeClaim
    namespace: released-7c9017e-dump
  - group: ""
    kind: Pod
    namespace: released-7c9017e-dump
  - group: ""
    kind: Secret
    name: absent
    namespace: released-7c9017e-dump
  - group: ""
    kind: Service
    namespace: released-7c9017e-dump
  - group: admissionregistration.k8s.io
    kind: MutatingWebhookConfiguration
    namespace: ""
  - group: admissionregistration.k8s.io
    kind: ValidatingWebhookConfiguration
    namespace: ""
  - group: apiregistration.k8s.io
    kind: APIService
    namespace: ""
  - group: apps
    kind: DaemonSet
    namespace: released-7c9017e-dump
  - group: apps
    kind: Deployment
    namespace: released-7c9017e-dump
  - group: apps
    kind: ReplicaSet
    namespace: released-7c9017e-dump
  - group: apps
    kind: StatefulSet
    namespace: released-7c9017e-dump
  - group: autoscaling
    kind: HorizontalPodAutoscaler
    namespace: released-7c9017e-dump
  - group: batch
    kind: CronJob
    namespace: released-7c9017e-dump
  - group: batch
    kind: Job
    namespace: released-7c9017e-dump
  - group: bitnami.com
    kind: SealedSecret
    namespace: released-7c9017e-dump
  - group: cert-manager.io
    kind: Certificate
    namespace: released-7c9017e-dump
  - group: external-secrets.io
    kind: ExternalSecret
    namespace: released-7c9017e-dump
  - group: gateway.networking.k8s.io
    kind: GRPCRoute
    namespace: released-7c9017e-dump
  - group: gateway.networking.k8s.io
    kind: Gateway
    namespace: released-7c9017e-dump
  - group: gateway.networking.k8s.io
    kind: HTTPRoute
    namespace: released-7c9017e-dump
  - group: networking.k8s.io
    kind: Ingress
    namespace: released-7c9017e-dump
  - group: networking.k8s.io
    kind: NetworkPolicy
    namespace: released-7c9017e-dump
  - group: policy
    kind: PodDisruptionBudget
    namespace: released-7c9017e-dump
  - group: secrets.hashicorp.com
    kind: VaultStaticSecret
    namespace: released-7c9017e-dump
  version: 1
kind: List
