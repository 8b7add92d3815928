# Generated from src/install by: TETHER_REGENERATE=1 cargo test --lib generated
---
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- audit.yaml
