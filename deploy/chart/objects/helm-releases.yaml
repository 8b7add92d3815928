# Generated from src/install by: TETHER_REGENERATE=1 cargo test --lib generated
---
apiVersion: kube-tether.dev/v1alpha1
kind: CleanupPolicy
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: helm-releases
spec:
  byName:
  - name:
      annotation: meta.helm.sh/release-namespace
    selector:
      matchLabels:
        app.kubernetes.io/managed-by: Helm
  owner:
    group: ""
    kind: Namespace
