# What an account needs to deploy the common kinds in one namespace, with the full diagnosis.
apiVersion: v1
kind: ServiceAccount
metadata: {name: deployer}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: deployer}
rules:
  - apiGroups: [""]
    resources: [configmaps, persistentvolumeclaims, secrets, serviceaccounts, services]
    verbs: &write [get, list, watch, create, update, patch, delete]
  - {apiGroups: [apps], resources: [daemonsets, deployments, statefulsets], verbs: *write}
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: *write}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: *write}
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: *write}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: *write}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [""], resources: [events, pods/log, resourcequotas], verbs: &read [get, list, watch]}
  - {apiGroups: [apps], resources: [controllerrevisions, replicasets], verbs: *read}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: deployer}
subjects: [{kind: ServiceAccount, name: deployer}]
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: deployer}
