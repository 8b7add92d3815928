# Generated from src/install by: TETHER_REGENERATE=1 cargo test --lib generated
---
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- cleanuppolicies.yaml
- tethers.yaml
- safeguards.yaml
- templates.yaml
- templateinstances.yaml
