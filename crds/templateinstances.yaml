# Generated from src/install by: TETHER_REGENERATE=1 cargo test --lib generated
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: templateinstances.kube-tether.dev
spec:
  group: kube-tether.dev
  names:
    categories:
    - kube-tether
    kind: TemplateInstance
    plural: templateinstances
    singular: templateinstance
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".spec.template.metadata.name"
      name: Template
      type: string
    - jsonPath: ".spec.requester.username"
      name: Requester
      type: string
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
      name: Ready
      type: string
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].reason"
      name: Reason
      type: string
    - jsonPath: ".metadata.creationTimestamp"
      name: Age
      type: date
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].message"
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A TemplateInstance creates a template's objects, in any namespace and at cluster scope, with the rights of its requester. Deleting it deletes all of them.
        properties:
          spec:
            description: What to create, and as whom. Immutable.
            properties:
              requester:
                description: |-
                  The user as whom the objects are created. It must be the caller, unless the caller may `assign`
                  templateinstances. `kubectl auth whoami -o yaml` prints it.
                properties:
                  extra:
                    additionalProperties:
                      items:
                        type: string
                      type: array
                    description: What else the authenticator says of the user, such as a token's scopes.
                    type: object
                  groups:
                    description: The user's groups.
                    items:
                      type: string
                    type: array
                  uid:
                    description: The user's UID, if the authenticator gives one.
                    type: string
                  username:
                    description: The user's name.
                    minLength: 1
                    type: string
                required:
                - username
                type: object
              secret:
                description: |-
                  The Secret, in this namespace, whose keys are parameter names and whose values are theirs. It is read as the
                  requester.
                nullable: true
                properties:
                  name:
                    description: The Secret's name.
                    maxLength: 253
                    minLength: 1
                    type: string
                  sha256:
                    description: A digest of the Secret's data. With it, a Secret that somebody else has written is refused.
                    nullable: true
                    type: string
                required:
                - name
                type: object
              template:
                description: A full copy of the template.
                properties:
                  apiVersion:
                    default: kube-tether.dev/v1alpha1
                    description: kube-tether.dev/v1alpha1. Inside a TemplateInstance it is not looked at.
                    type: string
                  kind:
                    default: Template
                    description: Template.
                    type: string
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels for every object. They win over the object's own.
                    type: object
                  message:
                    description: What to tell the user once the objects exist. Parameters are substituted in it.
                    type: string
                  metadata:
                    default: {}
                    description: The template's name, and the annotations that describe it in a catalog.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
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
                type: object
            required:
            - requester
            - template
            type: object
            x-kubernetes-validations:
            - message: is immutable; delete the instance and create another
              rule: self == oldSelf
          status:
            description: How far the instantiation has come.
            nullable: true
            properties:
              conditions:
                description: |-
                  Ready is True once every object exists, and those that ask for it are ready. InstantiateFailure is True once
                  the instantiation has been given up; its message gives the cause and the way out.
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              objects:
                description: The objects that were created.
                items:
                  properties:
                    awaited:
                      description: Whether Ready waits for this object, because of its annotation template.alpha.openshift.io/wait-for-ready.
                      type: boolean
                    ref:
                      description: The object's apiVersion, kind, namespace, name and UID.
                      properties:
                        apiVersion:
                          description: API version of the referent.
                          type: string
                        fieldPath:
                          description: "If referring to a piece of an object instead of an entire object, this string should contain a valid JSON/Go field access statement, such as desiredState.manifest.containers[2]. For example, if the object reference is to a container within a pod, this would take on a value like: \"spec.containers{name}\" (where \"name\" refers to the name of the container that triggered the event) or if no container name is specified \"spec.containers[2]\" (container with index 2 in this pod). This syntax is chosen only to have some well-defined way of referencing a part of an object."
                          type: string
                        kind:
                          description: "Kind of the referent. More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds"
                          type: string
                        name:
                          description: "Name of the referent. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                          type: string
                        namespace:
                          description: "Namespace of the referent. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/namespaces/"
                          type: string
                        resourceVersion:
                          description: "Specific resourceVersion to which this reference is made, if any. More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#concurrency-control-and-consistency"
                          type: string
                        uid:
                          description: "UID of the referent. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#uids"
                          type: string
                      type: object
                  required:
                  - ref
                  type: object
                type: array
              values:
                description: |-
                  The Secret with the given and the generated values that the objects were made with. It is in this namespace if
                  the requester may create, get and delete Secrets here, and otherwise in kube-tether's.
                nullable: true
                properties:
                  name:
                    description: The Secret's name.
                    maxLength: 253
                    minLength: 1
                    type: string
                  sha256:
                    description: A digest of the Secret's data. With it, a Secret that somebody else has written is refused.
                    nullable: true
                    type: string
                required:
                - name
                type: object
              warnings:
                description: What the API server said of the objects when it accepted them, such as that it dropped an unknown field.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: TemplateInstance
        type: object
    served: true
    storage: true
    subresources:
      status: {}
