# Generated from src/install by: TETHER_REGENERATE=1 cargo test --lib generated
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: templates.kube-tether.dev
spec:
  group: kube-tether.dev
  names:
    categories:
    - kube-tether
    kind: Template
    plural: templates
    singular: template
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".metadata.annotations.openshift\\.io/display-name"
      name: Title
      type: string
    - jsonPath: ".metadata.creationTimestamp"
      name: Age
      type: date
    - jsonPath: ".metadata.annotations.description"
      name: Description
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A Template is a list of objects with parameters, as in OpenShift. `tether register` stores one, and `tether new --template` and the broker make TemplateInstances of it.
        properties:
          labels:
            additionalProperties:
              type: string
            description: Labels for every object. They win over the object's own.
            type: object
          message:
            description: What to tell the user once the objects exist. Parameters are substituted in it.
            type: string
          objects:
            default: []
            description: |-
              The objects to create. ${NAME} in any string stands for a parameter's value, and "${{NAME}}" for that value
              read as JSON. An object goes to another namespace only if its metadata.namespace holds a ${NAME}.
            items:
              type: object
              x-kubernetes-preserve-unknown-fields: true
            type: array
          parameters:
            description: The parameters that the objects refer to.
            items:
              properties:
                description:
                  description: What the parameter is for.
                  type: string
                displayName:
                  description: The name to show in a form.
                  type: string
                from:
                  description: The pattern of a generated value, such as [a-z0-9]{8}.
                  type: string
                generate:
                  description: "expression: make a random value from the pattern in `from`."
                  type: string
                name:
                  description: The name that ${NAME} refers to.
                  type: string
                required:
                  description: Whether an empty value is an error.
                  type: boolean
                value:
                  description: The default. If there is one, nothing is generated.
                  type: string
              required:
              - name
              type: object
            type: array
        title: Template
        type: object
    served: true
    storage: true
