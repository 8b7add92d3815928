# Generated from src/install by: TETHER_REGENERATE=1 cargo test --lib generated
---
- apiVersion: v1
  kind: ServiceAccount
  metadata:
    labels:
      app.kubernetes.io/name: kube-tether
    name: kube-tether-audit
    namespace: "{namespace}"
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    labels:
      app.kubernetes.io/name: kube-tether
    name: kube-tether-audit
  rules:
  - apiGroups:
    - "*"
    resources:
    - "*"
    verbs:
    - get
    - list
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata:
    labels:
      app.kubernetes.io/name: kube-tether
    name: kube-tether-audit
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: kube-tether-audit
  subjects:
  - kind: ServiceAccount
    name: kube-tether-audit
    namespace: "{namespace}"
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    labels:
      app.kubernetes.io/name: kube-tether
    name: kube-tether-audit
    namespace: "{namespace}"
  spec:
    replicas: 1
    selector:
      matchLabels:
        app.kubernetes.io/component: kube-tether-audit
        app.kubernetes.io/name: kube-tether
    template:
      metadata:
        labels:
          app.kubernetes.io/component: kube-tether-audit
          app.kubernetes.io/name: kube-tether
      spec:
        containers:
        - args:
          - audit
          - --listen
          - "0.0.0.0:8080"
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
        serviceAccountName: kube-tether-audit
        topologySpreadConstraints:
        - labelSelector:
            matchLabels:
              app.kubernetes.io/component: kube-tether-audit
              app.kubernetes.io/name: kube-tether
          maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
