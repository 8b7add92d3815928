# Generated from src/install by: TETHER_REGENERATE=1 cargo test --lib generated
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
    pod-security.kubernetes.io/enforce: restricted
  name: kube-tether
