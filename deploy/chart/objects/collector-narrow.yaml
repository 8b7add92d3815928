# Generated from src/install by: TETHER_REGENERATE=1 cargo test --lib generated
---
- apiVersion: v1
  kind: ServiceAccount
  metadata:
    labels:
      app.kubernetes.io/name: kube-tether
    name: kube-tether
    namespace: "{namespace}"
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    labels:
      app.kubernetes.io/name: kube-tether
    name: kube-tether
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
    - watch
    - patch
    - delete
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
    - watch
    - patch
    - delete
  - apiGroups:
    - autoscaling
    resources:
    - horizontalpodautoscalers
    verbs:
    - get
    - list
    - watch
    - patch
    - delete
  - apiGroups:
    - batch
    resources:
    - cronjobs
    - jobs
    verbs:
    - get
    - list
    - watch
    - patch
    - delete
  - apiGroups:
    - networking.k8s.io
    resources:
    - ingresses
    - networkpolicies
    verbs:
    - get
    - list
    - watch
    - patch
    - delete
  - apiGroups:
    - policy
    resources:
    - poddisruptionbudgets
    verbs:
    - get
    - list
    - watch
    - patch
    - delete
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
    - watch
    - patch
    - delete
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
    - watch
    - patch
    - delete
  - apiGroups:
    - apiextensions.k8s.io
    resources:
    - customresourcedefinitions
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - apiregistration.k8s.io
    resources:
    - apiservices
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - kube-tether.dev
    resources:
    - tethers
    verbs:
    - create
  - apiGroups:
    - kube-tether.dev
    resources:
    - tethers/status
    - cleanuppolicies/status
    verbs:
    - update
  - apiGroups:
    - events.k8s.io
    resources:
    - events
    verbs:
    - create
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata:
    labels:
      app.kubernetes.io/name: kube-tether
    name: kube-tether
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: kube-tether
  subjects:
  - kind: ServiceAccount
    name: kube-tether
    namespace: "{namespace}"
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata:
    labels:
      app.kubernetes.io/name: kube-tether
    name: kube-tether
    namespace: "{namespace}"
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
    - kube-tether
    resources:
    - leases
    verbs:
    - get
    - update
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    labels:
      app.kubernetes.io/name: kube-tether
    name: kube-tether
    namespace: "{namespace}"
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: Role
    name: kube-tether
  subjects:
  - kind: ServiceAccount
    name: kube-tether
    namespace: "{namespace}"
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    labels:
      app.kubernetes.io/name: kube-tether
    name: kube-tether-safeguards
  rules:
  - apiGroups:
    - kube-tether.dev
    resources:
    - safeguards
    verbs:
    - get
    - list
    - watch
    - create
    - update
    - patch
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata:
    labels:
      app.kubernetes.io/name: kube-tether
    name: kube-tether-safeguards
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: kube-tether-safeguards
  subjects:
  - kind: ServiceAccount
    name: kube-tether
    namespace: "{namespace}"
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    labels:
      app.kubernetes.io/name: kube-tether
    name: kube-tether-admission
  rules:
  - apiGroups:
    - admissionregistration.k8s.io
    resources:
    - validatingadmissionpolicies
    - validatingadmissionpolicybindings
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - admissionregistration.k8s.io
    resourceNames:
    - compiled-marks.kube-tether.dev
    - compiled-orphan.kube-tether.dev
    - compiled-expiry.kube-tether.dev
    resources:
    - validatingadmissionpolicies
    verbs:
    - patch
  - apiGroups:
    - admissionregistration.k8s.io
    resourceNames:
    - compiled-marks.kube-tether.dev
    - compiled-orphan.kube-tether.dev
    - compiled-expiry.kube-tether.dev
    - orphan.kube-tether.dev
    resources:
    - validatingadmissionpolicybindings
    verbs:
    - patch
  - apiGroups:
    - kube-tether.dev
    resources:
    - cleanuppolicies
    verbs:
    - patch
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata:
    labels:
      app.kubernetes.io/name: kube-tether
    name: kube-tether-admission
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: kube-tether-admission
  subjects:
  - kind: ServiceAccount
    name: kube-tether
    namespace: "{namespace}"
- apiVersion: flowcontrol.apiserver.k8s.io/v1
  kind: PriorityLevelConfiguration
  metadata:
    labels:
      app.kubernetes.io/name: kube-tether
    name: kube-tether
  spec:
    limited:
      lendablePercent: 50
      limitResponse:
        queuing:
          handSize: 6
          queueLengthLimit: 200
          queues: 64
        type: Queue
      nominalConcurrencyShares: 40
    type: Limited
- apiVersion: flowcontrol.apiserver.k8s.io/v1
  kind: FlowSchema
  metadata:
    labels:
      app.kubernetes.io/name: kube-tether
    name: kube-tether-leases
  spec:
    distinguisherMethod:
      type: ByUser
    matchingPrecedence: 210
    priorityLevelConfiguration:
      name: leader-election
    rules:
    - resourceRules:
      - apiGroups:
        - coordination.k8s.io
        namespaces:
        - "{namespace}"
        resources:
        - leases
        verbs:
        - get
        - create
        - update
      subjects:
      - kind: ServiceAccount
        serviceAccount:
          name: kube-tether
          namespace: "{namespace}"
      - kind: ServiceAccount
        serviceAccount:
          name: kube-tether-templates
          namespace: "{namespace}"
- apiVersion: flowcontrol.apiserver.k8s.io/v1
  kind: FlowSchema
  metadata:
    labels:
      app.kubernetes.io/name: kube-tether
    name: kube-tether
  spec:
    distinguisherMethod:
      type: ByNamespace
    matchingPrecedence: 1000
    priorityLevelConfiguration:
      name: kube-tether
    rules:
    - nonResourceRules:
      - nonResourceURLs:
        - "*"
        verbs:
        - "*"
      resourceRules:
      - apiGroups:
        - "*"
        clusterScope: true
        namespaces:
        - "*"
        resources:
        - "*"
        verbs:
        - "*"
      subjects:
      - kind: ServiceAccount
        serviceAccount:
          name: kube-tether
          namespace: "{namespace}"
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    labels:
      app.kubernetes.io/name: kube-tether
    name: kube-tether
    namespace: "{namespace}"
  spec:
    replicas: 2
    selector:
      matchLabels:
        app.kubernetes.io/component: kube-tether
        app.kubernetes.io/name: kube-tether
    template:
      metadata:
        labels:
          app.kubernetes.io/component: kube-tether
          app.kubernetes.io/name: kube-tether
      spec:
        containers:
        - args:
          - run
          - --leader-elect
          - --listen
          - "0.0.0.0:8080"
          - --namespace
          - "{namespace}"
          - --exclude-kind=endpoints
          - --exclude-kind=nodes
          - --exclude-kind=persistentvolumes
          - --exclude-kind=pods
          - --exclude-kind=podtemplates
          - --exclude-kind=replicationcontrollers
          - --exclude-kind=secrets
          - --exclude-kind=controllerrevisions.apps
          - --exclude-kind=replicasets.apps
          - --exclude-kind=ingressclasses.networking.k8s.io
          - --exclude-kind=ipaddresses*.k8s.io
          - --exclude-kind=servicecidrs*.k8s.io
          - --exclude-kind=*.admissionregistration.k8s.io
          - --exclude-kind=*.apiextensions.k8s.io
          - --exclude-kind=*.apiregistration.k8s.io
          - --exclude-kind=*.certificates.k8s.io
          - --exclude-kind=*.coordination.k8s.io
          - --exclude-kind=*.discovery.k8s.io
          - --exclude-kind=*.flowcontrol.apiserver.k8s.io
          - --exclude-kind=*.node.k8s.io
          - --exclude-kind=*.resource.k8s.io
          - --exclude-kind=*.scheduling.k8s.io
          - --exclude-kind=*.storage.k8s.io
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
        serviceAccountName: kube-tether
        topologySpreadConstraints:
        - labelSelector:
            matchLabels:
              app.kubernetes.io/component: kube-tether
              app.kubernetes.io/name: kube-tether
          maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata:
    labels:
      app.kubernetes.io/name: kube-tether
    name: kube-tether
    namespace: "{namespace}"
  spec:
    maxUnavailable: 1
    selector:
      matchLabels:
        app.kubernetes.io/component: kube-tether
        app.kubernetes.io/name: kube-tether
    unhealthyPodEvictionPolicy: AlwaysAllow
