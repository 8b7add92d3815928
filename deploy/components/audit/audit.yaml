# Generated from src/install by: TETHER_REGENERATE=1 cargo test --lib generated
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: kube-tether-audit
  namespace: kube-tether
---
apiVersion: rbac.authorization.k8s.io/v1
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
---
apiVersion: rbac.authorization.k8s.io/v1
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
  namespace: kube-tether
---
apiVersion: batch/v1
kind: CronJob
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: kube-tether-audit
  namespace: kube-tether
spec:
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      activeDeadlineSeconds: 3600
      backoffLimit: 0
      template:
        metadata:
          labels:
            app.kubernetes.io/component: kube-tether-audit
            app.kubernetes.io/name: kube-tether
        spec:
          containers:
          - args:
            - audit
            - "-o"
            - json
            - --fail-on=Abandoned,Blocked,DeadReference,Orphaned,Stuck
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
          serviceAccountName: kube-tether-audit
  schedule: "0 3 * * *"
