# Generated from src/install by: TETHER_REGENERATE=1 cargo test --lib generated
---
apiVersion: kube-tether.dev/v1alpha1
kind: CleanupPolicy
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: olm-operators
spec:
  byName:
  - name:
      label: olm.owner
    namespace:
      label: olm.owner.namespace
    selector:
      matchLabels:
        olm.owner.kind: ClusterServiceVersion
  owner:
    group: operators.coreos.com
    kind: ClusterServiceVersion
    selector:
      matchExpressions:
      - key: olm.copiedFrom
        operator: DoesNotExist
