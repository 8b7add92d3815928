# Generated from src/install by: TETHER_REGENERATE=1 cargo test --lib generated
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: kube-tether-broker
  namespace: kube-tether
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: kube-tether-broker
rules:
- apiGroups:
  - kube-tether.dev
  resources:
  - templates
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - kube-tether.dev
  resources:
  - templateinstances
  verbs:
  - get
  - list
- apiGroups:
  - kube-tether.dev
  resources:
  - tethers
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: kube-tether-broker
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kube-tether-broker
subjects:
- kind: ServiceAccount
  name: kube-tether-broker
  namespace: kube-tether
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: kube-tether-broker
  namespace: kube-tether
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - get
  - list
  - create
  - update
  - delete
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - get
  - create
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
- apiGroups:
  - ""
  resourceNames:
  - kube-tether-broker-key
  resources:
  - secrets
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: kube-tether-broker
  namespace: kube-tether
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kube-tether-broker
subjects:
- kind: ServiceAccount
  name: kube-tether-broker
  namespace: kube-tether
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: kube-tether-broker
  namespace: kube-tether
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/component: kube-tether-broker
      app.kubernetes.io/name: kube-tether
  template:
    metadata:
      labels:
        app.kubernetes.io/component: kube-tether-broker
        app.kubernetes.io/name: kube-tether
    spec:
      containers:
      - args:
        - broker
        - --listen
        - "0.0.0.0:8443"
        - --namespace
        - kube-tether
        - --template-namespace
        - kube-tether
        - --auth-file
        - /etc/tether/auth/users
        - --tls-cert
        - /etc/tether/tls/tls.crt
        - --tls-key
        - /etc/tether/tls/tls.key
        image: ghcr.io/kube-tether/kube-tether:0.1.0
        livenessProbe:
          httpGet:
            path: /healthz
            port: https
            scheme: HTTPS
          timeoutSeconds: 5
        name: tether
        ports:
        - containerPort: 8443
          name: https
        readinessProbe:
          httpGet:
            path: /readyz
            port: https
            scheme: HTTPS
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
        volumeMounts:
        - mountPath: /etc/tether/auth
          name: auth
          readOnly: true
        - mountPath: /etc/tether/tls
          name: tls
          readOnly: true
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: kube-tether-broker
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: kube-tether-broker
            app.kubernetes.io/name: kube-tether
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - name: auth
        secret:
          secretName: kube-tether-broker-auth
      - name: tls
        secret:
          secretName: kube-tether-broker-tls
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: kube-tether-broker
  namespace: kube-tether
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: kube-tether-broker
      app.kubernetes.io/name: kube-tether
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: kube-tether-broker
  namespace: kube-tether
spec:
  ports:
  - name: https
    port: 443
    targetPort: https
  selector:
    app.kubernetes.io/component: kube-tether-broker
    app.kubernetes.io/name: kube-tether
