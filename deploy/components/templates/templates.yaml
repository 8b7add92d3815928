# Generated from src/install by: TETHER_REGENERATE=1 cargo test --lib generated
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: kube-tether-templates
  namespace: kube-tether
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: kube-tether-templates
rules:
- apiGroups:
  - kube-tether.dev
  resources:
  - templateinstances
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - kube-tether.dev
  resources:
  - templateinstances/status
  verbs:
  - patch
- apiGroups:
  - kube-tether.dev
  resources:
  - templateinstances
  verbs:
  - create
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - requester.kube-tether.dev
  resources:
  - validatingadmissionpolicies
  - validatingadmissionpolicybindings
  verbs:
  - get
- apiGroups:
  - kube-tether.dev
  resources:
  - cleanuppolicies
  verbs:
  - list
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - users
  - groups
  - serviceaccounts
  verbs:
  - impersonate
- apiGroups:
  - authentication.k8s.io
  resources:
  - "*"
  verbs:
  - impersonate
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: kube-tether-templates
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kube-tether-templates
subjects:
- kind: ServiceAccount
  name: kube-tether-templates
  namespace: kube-tether
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: kube-tether-templates
  namespace: kube-tether
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - kube-tether-templates
  resources:
  - leases
  verbs:
  - get
  - update
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - create
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: kube-tether-templates
  namespace: kube-tether
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kube-tether-templates
subjects:
- kind: ServiceAccount
  name: kube-tether-templates
  namespace: kube-tether
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: kube-tether-templates
  namespace: kube-tether
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/component: kube-tether-templates
      app.kubernetes.io/name: kube-tether
  template:
    metadata:
      labels:
        app.kubernetes.io/component: kube-tether-templates
        app.kubernetes.io/name: kube-tether
    spec:
      containers:
      - args:
        - instantiate
        - --leader-elect
        - --listen
        - "0.0.0.0:8080"
        - --namespace
        - kube-tether
        image: ghcr.io/kube-tether/kube-tether:0.1.0
        livenessProbe:
          httpGet:
            path: /healthz
            port: http
            scheme: HTTP
          timeoutSeconds: 5
        name: tether
        ports:
        - containerPort: 8080
          name: http
        readinessProbe:
          httpGet:
            path: /readyz
            port: http
            scheme: HTTP
          timeoutSeconds: 5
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
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: kube-tether-templates
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: kube-tether-templates
            app.kubernetes.io/name: kube-tether
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: kube-tether-templates
  namespace: kube-tether
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: kube-tether-templates
      app.kubernetes.io/name: kube-tether
  unhealthyPodEvictionPolicy: AlwaysAllow
