# Generated from src/install by: TETHER_REGENERATE=1 cargo test --lib generated
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: cleanuppolicies.kube-tether.dev
spec:
  group: kube-tether.dev
  names:
    categories:
    - kube-tether
    kind: CleanupPolicy
    plural: cleanuppolicies
    singular: cleanuppolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".spec.owner.group"
      name: Group
      type: string
    - jsonPath: ".spec.owner.kind"
      name: Kind
      type: string
    - jsonPath: ".spec.label"
      name: Label
      type: string
    - jsonPath: ".spec.mode"
      name: Mode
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
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A CleanupPolicy makes the objects of one kind owners. When an owner is deleted, a finalizer holds it until every object that names it, by UID or by name, is gone, in every namespace and at cluster scope.
        properties:
          spec:
            description: Which objects are owners, and how their dependents are marked and collected.
            properties:
              byName:
                description: |-
                  Further ways in which a dependent names its owner: by name, in labels or annotations. Nothing is written to such a
                  dependent.
                items:
                  description: Where on a dependent its owner's name is written.
                  properties:
                    name:
                      description: The label or the annotation that holds the owner's name.
                      properties:
                        annotation:
                          description: The key of an annotation.
                          maxLength: 317
                          nullable: true
                          type: string
                          x-kubernetes-validations:
                          - message: is not a valid key; write one like example.com/tenant
                            rule: self.lowerAscii().matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                        label:
                          description: The key of a label.
                          maxLength: 317
                          nullable: true
                          type: string
                          x-kubernetes-validations:
                          - message: is not a valid key; write one like example.com/tenant
                            rule: self.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                        value:
                          description: The same for every dependent. Only for the namespace.
                          maxLength: 317
                          nullable: true
                          type: string
                          x-kubernetes-validations:
                          - message: is not the name of a namespace
                            rule: self.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - message: give exactly one of label, annotation and value
                        rule: "(has(self.label) ? 1 : 0) + (has(self.annotation) ? 1 : 0) + (has(self.value) ? 1 : 0) == 1"
                    namespace:
                      description: |-
                        The label or the annotation that holds the owner's namespace, or that namespace as a value. Leave it out for a
                        cluster-scoped owner.
                      nullable: true
                      properties:
                        annotation:
                          description: The key of an annotation.
                          maxLength: 317
                          nullable: true
                          type: string
                          x-kubernetes-validations:
                          - message: is not a valid key; write one like example.com/tenant
                            rule: self.lowerAscii().matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                        label:
                          description: The key of a label.
                          maxLength: 317
                          nullable: true
                          type: string
                          x-kubernetes-validations:
                          - message: is not a valid key; write one like example.com/tenant
                            rule: self.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                        value:
                          description: The same for every dependent. Only for the namespace.
                          maxLength: 317
                          nullable: true
                          type: string
                          x-kubernetes-validations:
                          - message: is not the name of a namespace
                            rule: self.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - message: give exactly one of label, annotation and value
                        rule: "(has(self.label) ? 1 : 0) + (has(self.annotation) ? 1 : 0) + (has(self.value) ? 1 : 0) == 1"
                    selector:
                      description: Only objects that match are dependents. It is required where no label is read.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: Requirements on the presence and the values of labels.
                          items:
                            properties:
                              key:
                                description: The label's key.
                                maxLength: 317
                                pattern: "^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$"
                                type: string
                              operator:
                                description: In, NotIn, Exists or DoesNotExist.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: At least one value for In and NotIn; none for Exists and DoesNotExist.
                                items:
                                  maxLength: 63
                                  pattern: "^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$"
                                  type: string
                                maxItems: 64
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-validations:
                            - message: In and NotIn need at least one value, and Exists and DoesNotExist take none
                              rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)"
                          maxItems: 16
                          type: array
                        matchLabels:
                          additionalProperties:
                            maxLength: 63
                            pattern: "^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$"
                            type: string
                          description: Labels that must have exactly these values.
                          maxProperties: 16
                          type: object
                          x-kubernetes-validations:
                          - message: has a key that is not valid; write one like example.com/tier
                            rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - message: an empty selector matches nothing; leave it out, or give it a requirement
                        rule: "(has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)"
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - message: the name must be read from a label or an annotation; only namespace takes a value
                    rule: "!has(self.name.value)"
                  - message: a mapping that reads no label needs a selector that requires one, or every object in the cluster would be watched
                    rule: has(self.name.label) || (has(self.__namespace__) && has(self.__namespace__.label)) || (has(self.selector) && ((has(self.selector.matchLabels) && size(self.selector.matchLabels) > 0) || (has(self.selector.matchExpressions) && self.selector.matchExpressions.exists(e, e.operator in ['In', 'Exists']))))
                  - message: the selector excludes the label that holds the name, so nothing would match
                    rule: "!has(self.name.label) || !has(self.selector) || !has(self.selector.matchExpressions) || !self.selector.matchExpressions.exists(e, e.operator == 'DoesNotExist' && e.key == self.name.label)"
                maxItems: 64
                type: array
              delay:
                description: |-
                  How long after the owner's deletion the cleanup starts, such as 15m or 1h30m. The annotation
                  kube-tether.dev/skip-delay: "true" on the owner skips the wait.
                maxLength: 32
                nullable: true
                pattern: "^([0-9]{1,6}(s|m|h|d))+$"
                type: string
              expiry:
                description: Deletes owners at a deadline, after a notice. Without it, none expires.
                nullable: true
                properties:
                  after:
                    description: |-
                      How long after its creation an owner expires, such as 7d. It needs owner.names or owner.selector. Without it,
                      only an owner with the annotation expires.
                    maxLength: 32
                    nullable: true
                    pattern: "^([0-9]{1,6}(s|m|h|d))+$"
                    type: string
                  limit:
                    default: 20
                    description: How many owners this policy may expire in an hour. With 0, none expires.
                    format: int32
                    type: integer
                    x-kubernetes-validations:
                    - message: cannot be negative
                      rule: self >= 0
                  max:
                    description: No deadline is later than this after the owner's creation, and never does not count.
                    maxLength: 32
                    nullable: true
                    pattern: "^([0-9]{1,6}(s|m|h|d))+$"
                    type: string
                  notice:
                    default: "1h"
                    description: A Warning Event goes out this long before the deadline, and the owner is deleted no sooner than this after it.
                    maxLength: 32
                    pattern: "^([0-9]{1,6}(s|m|h|d))+$"
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              kinds:
                description: |-
                  The kinds in which dependents can be. Only these are watched and listed for this policy, also in the search for
                  children that a wave must wait for. Without it, all are.
                items:
                  properties:
                    group:
                      default: ""
                      description: The API group without a version. Empty for the core group.
                      maxLength: 253
                      pattern: "^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$"
                      type: string
                    kind:
                      description: The kind, such as ConfigMap.
                      maxLength: 63
                      minLength: 1
                      type: string
                  required:
                  - kind
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              label:
                default: kube-tether.dev/owner
                description: The label whose value, on a dependent, is its owner's UID. Immutable.
                maxLength: 317
                pattern: "^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$"
                type: string
                x-kubernetes-validations:
                - message: is immutable; create another policy instead
                  rule: self == oldSelf
              match:
                default: Label
                description: |-
                  Label: the label makes an object a dependent. Stamp: it also needs the annotation kube-tether.dev/stamp, set to
                  its own Kind.group/namespace/name, which tells it from objects that a controller copied the label to.
                enum:
                - Label
                - Stamp
                type: string
              mode:
                default: Enforce
                description: |-
                  Enforce: hold owners with a finalizer and delete their dependents. Report: keep records and report orphans, but
                  add no finalizer and delete nothing.
                enum:
                - Enforce
                - Report
                type: string
              owner:
                description: The objects that are owners. The group and the kind are immutable.
                properties:
                  group:
                    default: ""
                    description: The API group without a version, such as apps or example.com. Empty for the core group.
                    maxLength: 253
                    pattern: "^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$"
                    type: string
                  kind:
                    description: The kind, such as Deployment.
                    maxLength: 63
                    minLength: 1
                    type: string
                  names:
                    description: Only objects whose name matches one of these globs, such as pr-*, are owners. With a selector, both must match.
                    items:
                      maxLength: 253
                      pattern: "^[-A-Za-z0-9_.:@*?]+$"
                      type: string
                    maxItems: 64
                    minItems: 1
                    nullable: true
                    type: array
                  selector:
                    description: |-
                      Only objects that match are owners; without it, all of the kind are. An object that stops matching loses the
                      finalizer, and nothing is deleted. An empty selector matches nothing.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: Requirements on the presence and the values of labels.
                        items:
                          properties:
                            key:
                              description: The label's key.
                              type: string
                            operator:
                              description: In, NotIn, Exists or DoesNotExist.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: At least one value for In and NotIn; none for Exists and DoesNotExist.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must have exactly these values.
                        type: object
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - kind
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - message: group and kind are immutable; create another policy instead
                  rule: self.group == oldSelf.group && self.kind == oldSelf.kind
                - message: "names: no Namespace can match this glob. Write one glob to an entry, such as prod-*, with lower-case letters, digits, - and the wildcards * and ?"
                  rule: "!has(self.names) || self.group != '' || self.kind != 'Namespace' || self.names.all(glob, glob.matches('^[a-z0-9*?]([-a-z0-9*?]*[a-z0-9*?])?$'))"
              replaces:
                default: []
                description: Finalizers of a cleanup that this one takes over. They are not waited for, and come off with kube-tether's own.
                items:
                  maxLength: 317
                  minLength: 1
                  type: string
                maxItems: 16
                type: array
                x-kubernetes-validations:
                - message: orphan and foregroundDeletion belong to the built-in collector
                  rule: "!self.exists(f, f in ['orphan', 'foregroundDeletion'])"
              start:
                default: AfterOtherFinalizers
                description: |-
                  AfterOtherFinalizers: collect once no other finalizer is left on the owner, since another controller's cleanup
                  may still need the dependents. Immediately: collect as soon as the owner is deleted.
                enum:
                - AfterOtherFinalizers
                - Immediately
                type: string
            required:
            - owner
            type: object
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - message: byName cannot read a name from spec.label, which holds a UID; use another key
              rule: "!has(self.byName) || self.byName.all(m, !has(m.name.label) || m.name.label != self.label)"
            - message: a Namespace is cluster-scoped, so leave namespace out of byName and read the Namespace's name with name
              rule: "!has(self.byName) || self.owner.group != '' || self.owner.kind != 'Namespace' || self.byName.all(m, !has(m.__namespace__))"
            - message: expiry.after needs owner.names or owner.selector, or every object of the kind would be deleted
              rule: "!has(self.expiry) || !has(self.expiry.after) || has(self.owner.names) || has(self.owner.selector)"
          status:
            description: Whether the policy is at work.
            nullable: true
            properties:
              conditions:
                default: []
                description: |-
                  Ready is True while the owners are watched and the policy is guarded. When it is False, the message gives the
                  cause and the way out. A policy with a label of its own, byName or expiry also has Guarded, which is True once the
                  admission rules check who marks a dependent in those ways. Until then it deletes nothing.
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
            type: object
        required:
        - spec
        title: CleanupPolicy
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
    subresources:
      status: {}
