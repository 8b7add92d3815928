# Generated from src/install by: TETHER_REGENERATE=1 cargo test --lib generated
---
- apiVersion: apiextensions.k8s.io/v1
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
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    labels:
      app.kubernetes.io/name: kube-tether
    name: tethers.kube-tether.dev
  spec:
    group: kube-tether.dev
    names:
      categories:
      - kube-tether
      kind: Tether
      plural: tethers
      singular: tether
    scope: Cluster
    versions:
    - additionalPrinterColumns:
      - jsonPath: ".spec.owner.kind"
        name: Kind
        type: string
      - jsonPath: ".spec.owner.namespace"
        name: Namespace
        type: string
      - jsonPath: ".spec.owner.name"
        name: Owner
        type: string
      - jsonPath: ".status.phase"
        name: Phase
        type: string
      - jsonPath: ".status.dependents"
        name: Dependents
        type: integer
      - jsonPath: ".status.blockers[0].reason"
        name: Blocker
        type: string
      - jsonPath: ".metadata.creationTimestamp"
        name: Age
        type: date
      - jsonPath: ".status.waiting.reason"
        name: Waiting
        type: string
      - jsonPath: ".status.expiresAt"
        name: Expires
        type: string
      - jsonPath: ".status.expiry.held.reason"
        name: Overdue
        priority: 1
        type: string
      - jsonPath: ".status.held"
        name: Held
        priority: 1
        type: string
      - jsonPath: ".status.blockers[0].message"
        name: Message
        priority: 1
        type: string
      name: v1alpha1
      schema:
        openAPIV3Schema:
          description: A Tether is the record of one owner, named by the owner's UID. It shows how the owner's cleanup is going, and it is the evidence that lets the sweep collect the dependents if the owner vanishes. kube-tether writes it.
          properties:
            spec:
              description: Whose record this is.
              properties:
                owner:
                  description: The owner. Immutable.
                  properties:
                    apiVersion:
                      description: The owner's group and version when the record was written.
                      type: string
                    kind:
                      description: The owner's kind.
                      type: string
                    name:
                      description: The owner's name.
                      type: string
                    namespace:
                      description: The owner's namespace. Absent at cluster scope.
                      type: string
                  required:
                  - apiVersion
                  - kind
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: is immutable
                    rule: self == oldSelf
              required:
              - owner
              type: object
            status:
              description: How the owner and its cleanup stand.
              nullable: true
              properties:
                blockers:
                  description: What holds the cleanup up, ten at most. A Recreated entry stays after the end, and holds nothing up.
                  items:
                    properties:
                      message:
                        description: The cause and the way out.
                        type: string
                      object:
                        description: The object as Kind.group/namespace/name, or a kind as Kind.group.
                        type: string
                      reason:
                        description: |-
                          Forbidden: RBAC. Denied: admission. Finalizer: another controller has not finished. InUse: a Namespace or CRD
                          holds something that must stay. Unavailable: an API does not answer. Recreated: the object keeps coming back.
                        enum:
                        - Forbidden
                        - Denied
                        - Finalizer
                        - InUse
                        - Unavailable
                        - Recreated
                        type: string
                      since:
                        description: When it was first seen.
                        format: date-time
                        type: string
                    required:
                    - message
                    - object
                    - reason
                    - since
                    type: object
                  type: array
                byName:
                  description: The policy's byName, as far as it was enforced. Only these mappings let the sweep go by name.
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type: array
                children:
                  description: Children of deleted dependents that the next wave waits for, twenty at most.
                  items:
                    properties:
                      object:
                        description: Where it is.
                        properties:
                          apiVersion:
                            description: The owner's group and version when the record was written.
                            type: string
                          kind:
                            description: The owner's kind.
                            type: string
                          name:
                            description: The owner's name.
                            type: string
                          namespace:
                            description: The owner's namespace. Absent at cluster scope.
                            type: string
                        required:
                        - apiVersion
                        - kind
                        - name
                        type: object
                      uid:
                        description: Its UID.
                        type: string
                      wave:
                        description: Its parent's wave.
                        format: int32
                        type: integer
                    required:
                    - object
                    - uid
                    - wave
                    type: object
                  type: array
                deleted:
                  default: 0
                  description: How many dependents the cleanup has deleted.
                  format: int64
                  type: integer
                deletedAt:
                  description: The owner's deletionTimestamp. What names the owner by name, and was created later, waits for the next owner.
                  format: date-time
                  nullable: true
                  type: string
                dependents:
                  default: 0
                  description: How many dependents exist, as of a few seconds ago.
                  format: int64
                  type: integer
                endedAt:
                  description: When the cleanup ended, or the owner was released or first found to be gone.
                  format: date-time
                  nullable: true
                  type: string
                expiresAt:
                  description: The owner's deadline. It is deleted then, or once its notice has run.
                  format: date-time
                  nullable: true
                  type: string
                expiry:
                  description: How its expiry stands.
                  nullable: true
                  properties:
                    expired:
                      description: Written just before kube-tether deletes the owner.
                      nullable: true
                      properties:
                        at:
                          description: When.
                          format: date-time
                          type: string
                        policy:
                          description: The policy against whose limit it counts.
                          type: string
                      required:
                      - at
                      - policy
                      type: object
                    held:
                      description: Why the owner stays although its deadline has passed, or cannot be read.
                      nullable: true
                      properties:
                        blocked:
                          description: Whether it is in blockers too. Only another look at the cluster can tell that such a hold has ended.
                          type: boolean
                        message:
                          description: The cause and the way out.
                          type: string
                        reason:
                          description: InvalidExpiry, Paused, Kept, Controlled, Excluded, Unguarded, ExpiryLimit, or the reason of a blocker.
                          type: string
                      required:
                      - message
                      - reason
                      type: object
                    notice:
                      description: The warning that has gone out. An extension or a hold voids it.
                      nullable: true
                      properties:
                        deadline:
                          description: The deadline that it is for.
                          format: date-time
                          type: string
                        sentAt:
                          description: When the API server had accepted the Event.
                          format: date-time
                          type: string
                        until:
                          description: The time that it named. The owner is not deleted earlier.
                          format: date-time
                          type: string
                      required:
                      - deadline
                      - sentAt
                      - until
                      type: object
                  type: object
                held:
                  description: "Why the periodic sweep leaves these orphans for a person's `tether sweep`: SweepLimit or MassDisappearance."
                  enum:
                  - SweepLimit
                  - MassDisappearance
                  - null
                  nullable: true
                  type: string
                history:
                  description: What went and what was kept.
                  nullable: true
                  properties:
                    cause:
                      default: ""
                      description: |-
                        Why the last cleanup ran. OwnerDeleted: the finalizer held the owner. Expired: the same, after its
                        deadline. Sweep: the collector found the owner gone.
                        ManualSweep: a person ran `tether sweep`.
                      type: string
                    deleted:
                      description: "The first objects that were deleted: at most 100 names and 3,000 bytes."
                      items:
                        type: string
                      type: array
                    interrupted:
                      description: More may have been deleted than is counted, because a cleanup was cut off or an answer was lost.
                      type: boolean
                    kept:
                      description: The first objects that were kept, within the same bound.
                      items:
                        type: string
                      type: array
                    kinds:
                      additionalProperties:
                        format: int64
                        type: integer
                      description: How many objects of each kind were deleted.
                      type: object
                    left:
                      description: The first objects that were left for a person, within the same bound. No sweep takes them unless the owner is named.
                      items:
                        properties:
                          object:
                            description: The object as Kind.group/namespace/name.
                            type: string
                          why:
                            description: Why it was left, and for whom.
                            type: string
                        required:
                        - object
                        - why
                        type: object
                      type: array
                    leftMore:
                      description: More objects were left than are named.
                      type: boolean
                    open:
                      description: A cleanup has begun, and has not written its last counts.
                      type: boolean
                  type: object
                keepDependents:
                  default: false
                  description: Whether the owner asked for its dependents to stay.
                  type: boolean
                kept:
                  default: 0
                  description: How many kept or protected objects the cleanup has let go of.
                  format: int64
                  type: integer
                kinds:
                  description: Every kind in which a dependent was seen. The cleanup waits while one of these cannot be read.
                  items:
                    properties:
                      group:
                        default: ""
                        description: The API group. Empty for the core group.
                        type: string
                      kind:
                        description: The kind.
                        type: string
                      resource:
                        description: The plural name, by which its CustomResourceDefinition is found.
                        type: string
                    required:
                    - kind
                    - resource
                    type: object
                  type: array
                label:
                  default: ""
                  description: The policy's label.
                  type: string
                match:
                  default: Label
                  description: The policy's match.
                  enum:
                  - Label
                  - Stamp
                  type: string
                mode:
                  default: Enforce
                  description: The policy's mode.
                  enum:
                  - Enforce
                  - Report
                  type: string
                nextOwnerInherits:
                  description: |-
                    The owner was released only because no policy enforced its cleanup, so the next owner of its name gets what
                    names it by name.
                  type: boolean
                orphanedAt:
                  description: When the orphans' grace began.
                  format: date-time
                  nullable: true
                  type: string
                ownerCrd:
                  description: The CustomResourceDefinition of the owner's kind, if it has one. Once that is gone, so is the owner.
                  nullable: true
                  type: string
                phase:
                  default: Active
                  description: |-
                    Active: no cleanup has begun. Collecting: dependents are being deleted. Blocked: see blockers. Collected: the
                    dependents were verified to be gone. Released: they were let go of, and stay.
                  enum:
                  - Active
                  - Collecting
                  - Blocked
                  - Collected
                  - Released
                  type: string
                policies:
                  description: The policies that selected the owner. It is left out for a single one without byName and kinds.
                  items:
                    properties:
                      byName:
                        description: Its byName.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      enforced:
                        description: Whether it enforced, and was guarded.
                        type: boolean
                      kinds:
                        description: Its kinds, as Kind.group. Without any, it covered all.
                        items:
                          type: string
                        type: array
                      label:
                        description: Its label.
                        type: string
                      match:
                        description: Its match.
                        enum:
                        - Label
                        - Stamp
                        type: string
                      name:
                        description: The policy's name.
                        type: string
                    required:
                    - enforced
                    - label
                    - match
                    - name
                    type: object
                  type: array
                policy:
                  default: ""
                  description: The CleanupPolicy that made the object an owner.
                  type: string
                recordUid:
                  default: ""
                  description: This record's own UID. If metadata.uid differs, the record came out of a backup and proves nothing.
                  type: string
                releasedBy:
                  description: |-
                    Who released the owner. Policy: it becomes Active again when a policy selects it. Person: only `tether adopt`
                    makes it Active again.
                  enum:
                  - Policy
                  - Person
                  - null
                  nullable: true
                  type: string
                restores:
                  description: The Velero restores that the owner, or the contents of an owner that is a Namespace, came from.
                  items:
                    type: string
                  type: array
                unverified:
                  description: Kinds that could not be read at the end, and in which no dependent was ever seen.
                  items:
                    type: string
                  type: array
                waiting:
                  description: Why the cleanup of an owner that is being deleted has not begun, or stands still.
                  nullable: true
                  properties:
                    message:
                      description: What is waited for, and how to end the wait.
                      type: string
                    reason:
                      description: "Delayed: the policy's delay has not passed. Paused: a Safeguard pauses all deletes."
                      type: string
                    until:
                      description: When the delay ends.
                      format: date-time
                      nullable: true
                      type: string
                  required:
                  - message
                  - reason
                  type: object
              type: object
          required:
          - spec
          title: Tether
          type: object
      served: true
      storage: true
      subresources:
        status: {}
- apiVersion: apiextensions.k8s.io/v1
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
- apiVersion: apiextensions.k8s.io/v1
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
- apiVersion: apiextensions.k8s.io/v1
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
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    labels:
      app.kubernetes.io/name: kube-tether
    name: requester.kube-tether.dev
  spec:
    failurePolicy: Fail
    matchConstraints:
      matchPolicy: Equivalent
      namespaceSelector: {}
      objectSelector: {}
      resourceRules:
      - apiGroups:
        - kube-tether.dev
        apiVersions:
        - "*"
        operations:
        - CREATE
        resources:
        - templateinstances
        scope: "*"
      - apiGroups:
        - kube-tether.dev
        apiVersions:
        - "*"
        operations:
        - UPDATE
        resources:
        - templateinstances
        - templateinstances/status
        scope: "*"
    validations:
    - expression: request.operation != 'CREATE' || (variables.requester.?username.orValue('') == request.userInfo.username && variables.requester.?uid.orValue('') == request.userInfo.?uid.orValue('') && sets.equivalent(variables.requester.?groups.orValue([]), request.userInfo.?groups.orValue([])) && variables.requester.?extra.orValue({}) == request.userInfo.?extra.orValue({})) || (variables.requester.?username.orValue('') != 'kube-tether.dev:probe' && authorizer.group('kube-tether.dev').resource('templateinstances').check('assign').allowed())
      message: spec.requester must be you (username, uid, groups and extra, as kubectl auth whoami shows them) unless you may assign templateinstances in all namespaces; tether new fills it in
      reason: Forbidden
    - expression: request.operation != 'UPDATE' || object.spec == oldObject.spec
      message: spec is immutable; delete the instance and create another
      reason: Forbidden
    - expression: request.?subResource.orValue('') != 'status' || authorizer.group('').resource('users').check('impersonate').allowed()
      message: the status steers what is done as the requester, so changing it needs permission to impersonate users
      reason: Forbidden
    variables:
    - expression: object.spec.requester
      name: requester
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    labels:
      app.kubernetes.io/name: kube-tether
    name: requester.kube-tether.dev
  spec:
    policyName: requester.kube-tether.dev
    validationActions:
    - Deny
