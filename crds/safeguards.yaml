# Generated from src/install by: TETHER_REGENERATE=1 cargo test --lib generated
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: safeguards.kube-tether.dev
spec:
  group: kube-tether.dev
  names:
    categories:
    - kube-tether
    kind: Safeguard
    plural: safeguards
    singular: safeguard
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".spec.paused"
      name: Paused
      type: boolean
    - jsonPath: ".spec.protectNamespaces"
      name: Protects
      type: string
    - jsonPath: ".spec.excludeKinds"
      name: Excludes
      type: string
    - jsonPath: ".spec.by"
      name: By
      type: string
    - jsonPath: ".spec.reason"
      name: Reason
      type: string
    - jsonPath: ".metadata.creationTimestamp"
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "A Safeguard keeps kube-tether from deleting: anything at all, certain Namespaces, or certain kinds. The collector and every command obey all Safeguards."
        properties:
          spec:
            description: What must not be deleted. All Safeguards count together.
            properties:
              by:
                description: Who asked for it. It is shown too, and not checked.
                maxLength: 300
                type: string
              excludeKinds:
                description: |-
                  Kinds that are left alone, as kubectl names them, or globs such as *.example.com. Exclude a kind that is a
                  view of one of them too. At each start, the collector sets this field of the Safeguard named collector to its flags.
                items:
                  maxLength: 317
                  type: string
                  x-kubernetes-validations:
                  - message: no kind can match this. Write one kind or glob to an entry, such as persistentvolumeclaims or *.example.com
                    rule: self.matches('^[A-Za-z0-9*?][-A-Za-z0-9.*?]*$')
                maxItems: 4096
                type: array
              paused:
                description: Nothing is deleted while this is true. Owners keep their finalizer.
                type: boolean
              protectNamespaces:
                description: Globs of Namespaces that are never deleted, such as prod-*.
                items:
                  maxLength: 317
                  type: string
                  x-kubernetes-validations:
                  - message: no Namespace can match this glob. Write one glob to an entry, such as prod-*, with lower-case letters, digits, - and the wildcards * and ?
                    rule: self.matches('^[a-z0-9*?]([-a-z0-9*?]*[a-z0-9*?])?$')
                maxItems: 4096
                type: array
              reason:
                description: Why. It is shown on the owners that wait.
                maxLength: 300
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        title: Safeguard
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
