# Generated from src/install by: TETHER_REGENERATE=1 cargo test --lib generated
---
- apiVersion: v1
  kind: ServiceAccount
  metadata:
    annotations:
      helm.sh/hook: pre-delete
      helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
      helm.sh/hook-weight: "0"
    labels:
      app.kubernetes.io/name: kube-tether
    name: kube-tether-uninstall
    namespace: "{namespace}"
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    annotations:
      helm.sh/hook: pre-delete
      helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
      helm.sh/hook-weight: "1"
    labels:
      app.kubernetes.io/name: kube-tether
    name: kube-tether-uninstall
  rules:
  - apiGroups:
    - ""
    resources:
    - configmaps
    - limitranges
    - namespaces
    - persistentvolumeclaims
    - resourcequotas
    - serviceaccounts
    - services
    verbs:
    - get
    - list
    - patch
  - apiGroups:
    - ""
    resources:
    - persistentvolumes
    - pods
    verbs:
    - list
  - apiGroups:
    - apps
    resources:
    - daemonsets
    - deployments
    - statefulsets
    verbs:
    - get
    - list
    - patch
  - apiGroups:
    - autoscaling
    resources:
    - horizontalpodautoscalers
    verbs:
    - get
    - list
    - patch
  - apiGroups:
    - batch
    resources:
    - cronjobs
    - jobs
    verbs:
    - get
    - list
    - patch
  - apiGroups:
    - networking.k8s.io
    resources:
    - ingresses
    - networkpolicies
    verbs:
    - get
    - list
    - patch
  - apiGroups:
    - policy
    resources:
    - poddisruptionbudgets
    verbs:
    - get
    - list
    - patch
  - apiGroups:
    - rbac.authorization.k8s.io
    resources:
    - clusterrolebindings
    - clusterroles
    - rolebindings
    - roles
    verbs:
    - get
    - list
    - patch
  - apiGroups:
    - kube-tether.dev
    resources:
    - cleanuppolicies
    - cleanuppolicies/status
    - safeguards
    - templateinstances
    - templates
    - tethers
    - tethers/status
    verbs:
    - get
    - list
    - patch
  - apiGroups:
    - apiextensions.k8s.io
    resources:
    - customresourcedefinitions
    verbs:
    - get
    - list
  - apiGroups:
    - apiregistration.k8s.io
    resources:
    - apiservices
    verbs:
    - get
    - list
  - apiGroups:
    - kube-tether.dev
    resources:
    - tethers/status
    verbs:
    - update
  - apiGroups:
    - kube-tether.dev
    resources:
    - safeguards
    verbs:
    - list
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata:
    annotations:
      helm.sh/hook: pre-delete
      helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
      helm.sh/hook-weight: "2"
    labels:
      app.kubernetes.io/name: kube-tether
    name: kube-tether-uninstall
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: kube-tether-uninstall
  subjects:
  - kind: ServiceAccount
    name: kube-tether-uninstall
    namespace: "{namespace}"
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata:
    annotations:
      helm.sh/hook: pre-delete
      helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
      helm.sh/hook-weight: "3"
    labels:
      app.kubernetes.io/name: kube-tether
    name: kube-tether-uninstall
    namespace: "{namespace}"
  rules:
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - get
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    annotations:
      helm.sh/hook: pre-delete
      helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
      helm.sh/hook-weight: "4"
    labels:
      app.kubernetes.io/name: kube-tether
    name: kube-tether-uninstall
    namespace: "{namespace}"
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: Role
    name: kube-tether-uninstall
  subjects:
  - kind: ServiceAccount
    name: kube-tether-uninstall
    namespace: "{namespace}"
- apiVersion: batch/v1
  kind: Job
  metadata:
    annotations:
      helm.sh/hook: pre-delete
      helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
      helm.sh/hook-weight: "5"
    labels:
      app.kubernetes.io/name: kube-tether
    name: kube-tether-uninstall
    namespace: "{namespace}"
  spec:
    backoffLimit: 2
    template:
      metadata:
        labels:
          app.kubernetes.io/component: kube-tether-uninstall
          app.kubernetes.io/name: kube-tether
      spec:
        containers:
        - args:
          - uninstall
          - --yes
          - --namespace
          - "{namespace}"
          image: ghcr.io/kube-tether/kube-tether:0.1.0
          name: tether
          resources:
            limits:
              memory: "512Mi"
            requests:
              cpu: "50m"
              memory: "64Mi"
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
        restartPolicy: Never
        securityContext:
          runAsNonRoot: true
          seccompProfile:
            type: RuntimeDefault
        serviceAccountName: kube-tether-uninstall
