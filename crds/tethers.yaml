# Generated from src/install by: TETHER_REGENERATE=1 cargo test --lib generated
---
apiVersion: apiextensions.k8s.io/v1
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
