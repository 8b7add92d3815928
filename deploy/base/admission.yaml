# Generated from src/install by: TETHER_REGENERATE=1 cargo test --lib generated
---
apiVersion: admissionregistration.k8s.io/v1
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: requester.kube-tether.dev
spec:
  policyName: requester.kube-tether.dev
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: delay.kube-tether.dev
spec:
  failurePolicy: Ignore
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
      - cleanuppolicies
      scope: "*"
    - apiGroups:
      - kube-tether.dev
      apiVersions:
      - "*"
      operations:
      - UPDATE
      resources:
      - cleanuppolicies
      scope: "*"
  validations:
  - expression: "!has(object.spec.delay) || object.spec.owner.group != '' || object.spec.owner.kind != 'Namespace'"
    message: "spec.delay cannot save what is inside a Namespace that is the owner: Kubernetes deletes that at once, and only dependents elsewhere wait"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: delay.kube-tether.dev
spec:
  policyName: delay.kube-tether.dev
  validationActions:
  - Warn
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: fields.kube-tether.dev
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
      - cleanuppolicies
      - safeguards
      scope: "*"
    - apiGroups:
      - kube-tether.dev
      apiVersions:
      - "*"
      operations:
      - UPDATE
      resources:
      - cleanuppolicies
      - safeguards
      scope: "*"
  validations:
  - expression: request.kind.kind != 'CleanupPolicy' || variables.unknown0 == '' || (oldObject != null && variables.unknown0 == variables.unknown0Before)
    message: unknown field in ""; the fields there are apiVersion, kind, metadata, spec, status
    messageExpression: variables.unknown0 + "the fields there are apiVersion, kind, metadata, spec, status"
  - expression: request.kind.kind != 'CleanupPolicy' || variables.unknown2 == '' || (oldObject != null && variables.unknown2 == variables.unknown2Before)
    message: unknown field in "spec"; the fields there are byName, delay, expiry, kinds, label, match, mode, owner, replaces, start
    messageExpression: variables.unknown2 + "the fields there are byName, delay, expiry, kinds, label, match, mode, owner, replaces, start"
  - expression: request.kind.kind != 'CleanupPolicy' || variables.unknown4 == '' || (oldObject != null && variables.unknown4 == variables.unknown4Before)
    message: unknown field in "spec.byName[]"; the fields there are name, namespace, selector
    messageExpression: variables.unknown4 + "the fields there are name, namespace, selector"
  - expression: request.kind.kind != 'CleanupPolicy' || variables.unknown6 == '' || (oldObject != null && variables.unknown6 == variables.unknown6Before)
    message: unknown field in "spec.byName[].name"; the fields there are annotation, label, value
    messageExpression: variables.unknown6 + "the fields there are annotation, label, value"
  - expression: request.kind.kind != 'CleanupPolicy' || variables.unknown8 == '' || (oldObject != null && variables.unknown8 == variables.unknown8Before)
    message: unknown field in "spec.byName[].namespace"; the fields there are annotation, label, value
    messageExpression: variables.unknown8 + "the fields there are annotation, label, value"
  - expression: request.kind.kind != 'CleanupPolicy' || variables.unknown10 == '' || (oldObject != null && variables.unknown10 == variables.unknown10Before)
    message: unknown field in "spec.byName[].selector"; the fields there are matchExpressions, matchLabels
    messageExpression: variables.unknown10 + "the fields there are matchExpressions, matchLabels"
  - expression: request.kind.kind != 'CleanupPolicy' || variables.unknown12 == '' || (oldObject != null && variables.unknown12 == variables.unknown12Before)
    message: unknown field in "spec.byName[].selector.matchExpressions[]"; the fields there are key, operator, values
    messageExpression: variables.unknown12 + "the fields there are key, operator, values"
  - expression: request.kind.kind != 'CleanupPolicy' || variables.unknown14 == '' || (oldObject != null && variables.unknown14 == variables.unknown14Before)
    message: unknown field in "spec.expiry"; the fields there are after, limit, max, notice
    messageExpression: variables.unknown14 + "the fields there are after, limit, max, notice"
  - expression: request.kind.kind != 'CleanupPolicy' || variables.unknown16 == '' || (oldObject != null && variables.unknown16 == variables.unknown16Before)
    message: unknown field in "spec.kinds[]"; the fields there are group, kind
    messageExpression: variables.unknown16 + "the fields there are group, kind"
  - expression: request.kind.kind != 'CleanupPolicy' || variables.unknown18 == '' || (oldObject != null && variables.unknown18 == variables.unknown18Before)
    message: unknown field in "spec.owner"; the fields there are group, kind, names, selector
    messageExpression: variables.unknown18 + "the fields there are group, kind, names, selector"
  - expression: request.kind.kind != 'CleanupPolicy' || variables.unknown20 == '' || (oldObject != null && variables.unknown20 == variables.unknown20Before)
    message: unknown field in "spec.owner.selector"; the fields there are matchExpressions, matchLabels
    messageExpression: variables.unknown20 + "the fields there are matchExpressions, matchLabels"
  - expression: request.kind.kind != 'CleanupPolicy' || variables.unknown22 == '' || (oldObject != null && variables.unknown22 == variables.unknown22Before)
    message: unknown field in "spec.owner.selector.matchExpressions[]"; the fields there are key, operator, values
    messageExpression: variables.unknown22 + "the fields there are key, operator, values"
  - expression: request.kind.kind != 'Safeguard' || variables.unknown24 == '' || (oldObject != null && variables.unknown24 == variables.unknown24Before)
    message: unknown field in ""; the fields there are apiVersion, kind, metadata, spec, status
    messageExpression: variables.unknown24 + "the fields there are apiVersion, kind, metadata, spec, status"
  - expression: request.kind.kind != 'Safeguard' || variables.unknown26 == '' || (oldObject != null && variables.unknown26 == variables.unknown26Before)
    message: unknown field in "spec"; the fields there are by, excludeKinds, paused, protectNamespaces, reason
    messageExpression: variables.unknown26 + "the fields there are by, excludeKinds, paused, protectNamespaces, reason"
  variables:
  - expression: dyn(oldObject).map(key, !(key in ['apiVersion', 'kind', 'metadata', 'spec', 'status']), "unknown field " + key + '; ').join('')
    name: unknown0Before
  - expression: dyn(object).map(key, !(key in ['apiVersion', 'kind', 'metadata', 'spec', 'status']), "unknown field " + key + '; ').join('')
    name: unknown0
  - expression: "('spec' in dyn(oldObject) ? dyn(oldObject)['spec'].map(key, !(key in ['byName', 'delay', 'expiry', 'kinds', 'label', 'match', 'mode', 'owner', 'replaces', 'start']), \"unknown field spec.\" + key + '; ').join('') : '')"
    name: unknown2Before
  - expression: "('spec' in dyn(object) ? dyn(object)['spec'].map(key, !(key in ['byName', 'delay', 'expiry', 'kinds', 'label', 'match', 'mode', 'owner', 'replaces', 'start']), \"unknown field spec.\" + key + '; ').join('') : '')"
    name: unknown2
  - expression: "('spec' in dyn(oldObject) ? ('byName' in dyn(oldObject)['spec'] ? dyn(oldObject)['spec']['byName'].map(item0, item0.map(key, !(key in ['name', 'namespace', 'selector']), \"unknown field spec.byName[].\" + key + '; ').join('')).join('') : '') : '')"
    name: unknown4Before
  - expression: "('spec' in dyn(object) ? ('byName' in dyn(object)['spec'] ? dyn(object)['spec']['byName'].map(item0, item0.map(key, !(key in ['name', 'namespace', 'selector']), \"unknown field spec.byName[].\" + key + '; ').join('')).join('') : '') : '')"
    name: unknown4
  - expression: "('spec' in dyn(oldObject) ? ('byName' in dyn(oldObject)['spec'] ? dyn(oldObject)['spec']['byName'].map(item1, ('name' in item1 ? item1['name'].map(key, !(key in ['annotation', 'label', 'value']), \"unknown field spec.byName[].name.\" + key + '; ').join('') : '')).join('') : '') : '')"
    name: unknown6Before
  - expression: "('spec' in dyn(object) ? ('byName' in dyn(object)['spec'] ? dyn(object)['spec']['byName'].map(item1, ('name' in item1 ? item1['name'].map(key, !(key in ['annotation', 'label', 'value']), \"unknown field spec.byName[].name.\" + key + '; ').join('') : '')).join('') : '') : '')"
    name: unknown6
  - expression: "('spec' in dyn(oldObject) ? ('byName' in dyn(oldObject)['spec'] ? dyn(oldObject)['spec']['byName'].map(item1, ('namespace' in item1 ? item1['namespace'].map(key, !(key in ['annotation', 'label', 'value']), \"unknown field spec.byName[].namespace.\" + key + '; ').join('') : '')).join('') : '') : '')"
    name: unknown8Before
  - expression: "('spec' in dyn(object) ? ('byName' in dyn(object)['spec'] ? dyn(object)['spec']['byName'].map(item1, ('namespace' in item1 ? item1['namespace'].map(key, !(key in ['annotation', 'label', 'value']), \"unknown field spec.byName[].namespace.\" + key + '; ').join('') : '')).join('') : '') : '')"
    name: unknown8
  - expression: "('spec' in dyn(oldObject) ? ('byName' in dyn(oldObject)['spec'] ? dyn(oldObject)['spec']['byName'].map(item1, ('selector' in item1 ? item1['selector'].map(key, !(key in ['matchExpressions', 'matchLabels']), \"unknown field spec.byName[].selector.\" + key + '; ').join('') : '')).join('') : '') : '')"
    name: unknown10Before
  - expression: "('spec' in dyn(object) ? ('byName' in dyn(object)['spec'] ? dyn(object)['spec']['byName'].map(item1, ('selector' in item1 ? item1['selector'].map(key, !(key in ['matchExpressions', 'matchLabels']), \"unknown field spec.byName[].selector.\" + key + '; ').join('') : '')).join('') : '') : '')"
    name: unknown10
  - expression: "('spec' in dyn(oldObject) ? ('byName' in dyn(oldObject)['spec'] ? dyn(oldObject)['spec']['byName'].map(item3, ('selector' in item3 ? ('matchExpressions' in item3['selector'] ? item3['selector']['matchExpressions'].map(item0, item0.map(key, !(key in ['key', 'operator', 'values']), \"unknown field spec.byName[].selector.matchExpressions[].\" + key + '; ').join('')).join('') : '') : '')).join('') : '') : '')"
    name: unknown12Before
  - expression: "('spec' in dyn(object) ? ('byName' in dyn(object)['spec'] ? dyn(object)['spec']['byName'].map(item3, ('selector' in item3 ? ('matchExpressions' in item3['selector'] ? item3['selector']['matchExpressions'].map(item0, item0.map(key, !(key in ['key', 'operator', 'values']), \"unknown field spec.byName[].selector.matchExpressions[].\" + key + '; ').join('')).join('') : '') : '')).join('') : '') : '')"
    name: unknown12
  - expression: "('spec' in dyn(oldObject) ? ('expiry' in dyn(oldObject)['spec'] ? dyn(oldObject)['spec']['expiry'].map(key, !(key in ['after', 'limit', 'max', 'notice']), \"unknown field spec.expiry.\" + key + '; ').join('') : '') : '')"
    name: unknown14Before
  - expression: "('spec' in dyn(object) ? ('expiry' in dyn(object)['spec'] ? dyn(object)['spec']['expiry'].map(key, !(key in ['after', 'limit', 'max', 'notice']), \"unknown field spec.expiry.\" + key + '; ').join('') : '') : '')"
    name: unknown14
  - expression: "('spec' in dyn(oldObject) ? ('kinds' in dyn(oldObject)['spec'] ? dyn(oldObject)['spec']['kinds'].map(item0, item0.map(key, !(key in ['group', 'kind']), \"unknown field spec.kinds[].\" + key + '; ').join('')).join('') : '') : '')"
    name: unknown16Before
  - expression: "('spec' in dyn(object) ? ('kinds' in dyn(object)['spec'] ? dyn(object)['spec']['kinds'].map(item0, item0.map(key, !(key in ['group', 'kind']), \"unknown field spec.kinds[].\" + key + '; ').join('')).join('') : '') : '')"
    name: unknown16
  - expression: "('spec' in dyn(oldObject) ? ('owner' in dyn(oldObject)['spec'] ? dyn(oldObject)['spec']['owner'].map(key, !(key in ['group', 'kind', 'names', 'selector']), \"unknown field spec.owner.\" + key + '; ').join('') : '') : '')"
    name: unknown18Before
  - expression: "('spec' in dyn(object) ? ('owner' in dyn(object)['spec'] ? dyn(object)['spec']['owner'].map(key, !(key in ['group', 'kind', 'names', 'selector']), \"unknown field spec.owner.\" + key + '; ').join('') : '') : '')"
    name: unknown18
  - expression: "('spec' in dyn(oldObject) ? ('owner' in dyn(oldObject)['spec'] ? ('selector' in dyn(oldObject)['spec']['owner'] ? dyn(oldObject)['spec']['owner']['selector'].map(key, !(key in ['matchExpressions', 'matchLabels']), \"unknown field spec.owner.selector.\" + key + '; ').join('') : '') : '') : '')"
    name: unknown20Before
  - expression: "('spec' in dyn(object) ? ('owner' in dyn(object)['spec'] ? ('selector' in dyn(object)['spec']['owner'] ? dyn(object)['spec']['owner']['selector'].map(key, !(key in ['matchExpressions', 'matchLabels']), \"unknown field spec.owner.selector.\" + key + '; ').join('') : '') : '') : '')"
    name: unknown20
  - expression: "('spec' in dyn(oldObject) ? ('owner' in dyn(oldObject)['spec'] ? ('selector' in dyn(oldObject)['spec']['owner'] ? ('matchExpressions' in dyn(oldObject)['spec']['owner']['selector'] ? dyn(oldObject)['spec']['owner']['selector']['matchExpressions'].map(item0, item0.map(key, !(key in ['key', 'operator', 'values']), \"unknown field spec.owner.selector.matchExpressions[].\" + key + '; ').join('')).join('') : '') : '') : '') : '')"
    name: unknown22Before
  - expression: "('spec' in dyn(object) ? ('owner' in dyn(object)['spec'] ? ('selector' in dyn(object)['spec']['owner'] ? ('matchExpressions' in dyn(object)['spec']['owner']['selector'] ? dyn(object)['spec']['owner']['selector']['matchExpressions'].map(item0, item0.map(key, !(key in ['key', 'operator', 'values']), \"unknown field spec.owner.selector.matchExpressions[].\" + key + '; ').join('')).join('') : '') : '') : '') : '')"
    name: unknown22
  - expression: dyn(oldObject).map(key, !(key in ['apiVersion', 'kind', 'metadata', 'spec', 'status']), "unknown field " + key + '; ').join('')
    name: unknown24Before
  - expression: dyn(object).map(key, !(key in ['apiVersion', 'kind', 'metadata', 'spec', 'status']), "unknown field " + key + '; ').join('')
    name: unknown24
  - expression: "('spec' in dyn(oldObject) ? dyn(oldObject)['spec'].map(key, !(key in ['by', 'excludeKinds', 'paused', 'protectNamespaces', 'reason']), \"unknown field spec.\" + key + '; ').join('') : '')"
    name: unknown26Before
  - expression: "('spec' in dyn(object) ? dyn(object)['spec'].map(key, !(key in ['by', 'excludeKinds', 'paused', 'protectNamespaces', 'reason']), \"unknown field spec.\" + key + '; ').join('') : '')"
    name: unknown26
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: fields.kube-tether.dev
spec:
  policyName: fields.kube-tether.dev
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: compiled-marks.kube-tether.dev
spec:
  auditAnnotations:
  - key: none
    valueExpression: "null"
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - "*"
      apiVersions:
      - "*"
      operations:
      - UPDATE
      resources:
      - "*/*"
      scope: "*"
    - apiGroups:
      - ""
      apiVersions:
      - "*"
      operations:
      - CREATE
      resources:
      - bindings
      - pods/binding
      scope: "*"
    - apiGroups:
      - ""
      apiVersions:
      - "*"
      operations:
      - CREATE
      resources:
      - namespaces
      scope: "*"
    - apiGroups:
      - apiextensions.k8s.io
      apiVersions:
      - "*"
      operations:
      - CREATE
      resources:
      - customresourcedefinitions
      scope: "*"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: compiled-marks.kube-tether.dev
spec:
  policyName: compiled-marks.kube-tether.dev
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: compiled-orphan.kube-tether.dev
spec:
  auditAnnotations:
  - key: none
    valueExpression: "null"
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - ""
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - "*"
      apiVersions:
      - "*"
      operations:
      - DELETE
      resources:
      - "*"
      scope: "*"
    - apiGroups:
      - kube-tether.dev
      apiVersions:
      - "*"
      operations:
      - UPDATE
      resources:
      - cleanuppolicies
      scope: "*"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: compiled-orphan.kube-tether.dev
spec:
  policyName: compiled-orphan.kube-tether.dev
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: compiled-expiry.kube-tether.dev
spec:
  auditAnnotations:
  - key: none
    valueExpression: "null"
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - "*"
      apiVersions:
      - "*"
      operations:
      - CREATE
      resources:
      - "*"
      scope: "*"
    - apiGroups:
      - "*"
      apiVersions:
      - "*"
      operations:
      - UPDATE
      resources:
      - "*/*"
      scope: "*"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: compiled-expiry.kube-tether.dev
spec:
  policyName: compiled-expiry.kube-tether.dev
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: instance-expiry.kube-tether.dev
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: object.metadata.?annotations[?'kube-tether.dev/expires'].hasValue() || (oldObject != null && oldObject.metadata.?annotations[?'kube-tether.dev/expires'].hasValue()) || object.metadata.?annotations[?'kube-tether.dev/probe'].orValue('') == 'instance-expiry.kube-tether.dev'
    name: applies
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
      - templateinstances/*
      scope: "*"
  validations:
  - expression: "!(object.metadata.?annotations[?'kube-tether.dev/probe'].orValue('') == 'instance-expiry.kube-tether.dev')"
    message: the annotation kube-tether.dev/probe is only for the collector's dry runs
    reason: Forbidden
  - expression: "!(true in variables.newPolicies) || (oldObject == null ? !object.metadata.?annotations[?'kube-tether.dev/expires'].hasValue() || variables.newIsControlled : object.metadata.?annotations[?'kube-tether.dev/expires'] == oldObject.metadata.?annotations[?'kube-tether.dev/expires'] && (variables.newIsLabelled || !variables.oldIsLabelled)) || variables.mayDelete"
    messageExpression: "'kube-tether.dev/expires says when the object is deleted' + ', so it needs permission to delete ' + ((request.kind.group == '' && request.kind.kind == 'Binding') ? 'pods' : request.resource.resource + (request.resource.group == '' ? '' : '.' + request.resource.group)) + '; ask someone who has that'"
    reason: Forbidden
  - expression: "!(true in variables.newPolicies) || (oldObject == null || variables.newPolicies == variables.oldPolicies) || variables.mayDelete"
    messageExpression: "'this changes the policies under which the object expires' + ', so it needs permission to delete ' + ((request.kind.group == '' && request.kind.kind == 'Binding') ? 'pods' : request.resource.resource + (request.resource.group == '' ? '' : '.' + request.resource.group)) + '; ask someone who has that'"
    reason: Forbidden
  - expression: "!(true in variables.newPolicies) || (oldObject == null || ((variables.newIsKept || !variables.oldIsKept) && (variables.newKeepsDependents || !variables.oldKeepsDependents) && (variables.newIsControlled || !variables.oldIsControlled))) || variables.mayDelete"
    messageExpression: "'without its keep marks or its controller the object, or more with it, can expire' + ', so it needs permission to delete ' + ((request.kind.group == '' && request.kind.kind == 'Binding') ? 'pods' : request.resource.resource + (request.resource.group == '' ? '' : '.' + request.resource.group)) + '; ask someone who has that'"
    reason: Forbidden
  variables:
  - expression: "authorizer.group(request.resource.group).resource((request.kind.group == '' && request.kind.kind == 'Binding') ? 'pods' : request.resource.resource).namespace(request.?namespace.orValue('')).name(object.metadata.name).check('delete').allowed()"
    name: mayDelete
  - expression: "[true]"
    name: newPolicies
  - expression: "((object.metadata.?labels[?'kube-tether.dev/keep'].orValue('false') != 'false' || object.metadata.?annotations[?'kube-tether.dev/keep'].orValue('false') != 'false') || (object.metadata.?annotations[?'helm.sh/resource-policy'].hasValue()) || (['Delete=false', 'Prune=false', 'Delete=confirm', 'Prune=confirm'].exists(part, object.metadata.?annotations[?'argocd.argoproj.io/sync-options'].orValue('').contains(part))) || (object.metadata.?labels[?'kustomize.toolkit.fluxcd.io/prune'].orValue('').trim().lowerAscii() == 'disabled' || object.metadata.?annotations[?'kustomize.toolkit.fluxcd.io/prune'].orValue('').trim().lowerAscii() == 'disabled') || (object.metadata.?labels[?'kustomize.toolkit.fluxcd.io/reconcile'].orValue('').trim().lowerAscii() == 'disabled' || object.metadata.?annotations[?'kustomize.toolkit.fluxcd.io/reconcile'].orValue('').trim().lowerAscii() == 'disabled') || (object.metadata.?labels[?'kustomize.toolkit.fluxcd.io/ssa'].orValue('').trim().lowerAscii() == 'ignore' || object.metadata.?annotations[?'kustomize.toolkit.fluxcd.io/ssa'].orValue('').trim().lowerAscii() == 'ignore') || (object.metadata.?annotations[?'kapp.k14s.io/delete-strategy'] == optional.of('orphan')) || (object.metadata.?labels[?'objectset.rio.cattle.io/prune'] == optional.of('false')) || (object.metadata.?annotations[?'client.lifecycle.config.k8s.io/deletion'].orValue('').trim().lowerAscii() == 'detach') || (object.metadata.?annotations[?'cli-utils.sigs.k8s.io/on-remove'].orValue('').trim().lowerAscii() == 'keep') || (object.metadata.?labels[?'fluxcd.controlplane.io/prune'].orValue('').trim().lowerAscii() == 'disabled' || object.metadata.?annotations[?'fluxcd.controlplane.io/prune'].orValue('').trim().lowerAscii() == 'disabled'))"
    name: newIsKept
  - expression: "(object.metadata.?labels[?'kube-tether.dev/keep-dependents'].orValue('false') != 'false' || object.metadata.?annotations[?'kube-tether.dev/keep-dependents'].orValue('false') != 'false')"
    name: newKeepsDependents
  - expression: object.metadata.?ownerReferences.orValue([]).exists(r, r.?controller.orValue(false))
    name: newIsControlled
  - expression: object.metadata.?labels[?'kube-tether.dev/expires'].hasValue()
    name: newIsLabelled
  - expression: "[true]"
    name: oldPolicies
  - expression: "((oldObject.metadata.?labels[?'kube-tether.dev/keep'].orValue('false') != 'false' || oldObject.metadata.?annotations[?'kube-tether.dev/keep'].orValue('false') != 'false') || (oldObject.metadata.?annotations[?'helm.sh/resource-policy'].hasValue()) || (['Delete=false', 'Prune=false', 'Delete=confirm', 'Prune=confirm'].exists(part, oldObject.metadata.?annotations[?'argocd.argoproj.io/sync-options'].orValue('').contains(part))) || (oldObject.metadata.?labels[?'kustomize.toolkit.fluxcd.io/prune'].orValue('').trim().lowerAscii() == 'disabled' || oldObject.metadata.?annotations[?'kustomize.toolkit.fluxcd.io/prune'].orValue('').trim().lowerAscii() == 'disabled') || (oldObject.metadata.?labels[?'kustomize.toolkit.fluxcd.io/reconcile'].orValue('').trim().lowerAscii() == 'disabled' || oldObject.metadata.?annotations[?'kustomize.toolkit.fluxcd.io/reconcile'].orValue('').trim().lowerAscii() == 'disabled') || (oldObject.metadata.?labels[?'kustomize.toolkit.fluxcd.io/ssa'].orValue('').trim().lowerAscii() == 'ignore' || oldObject.metadata.?annotations[?'kustomize.toolkit.fluxcd.io/ssa'].orValue('').trim().lowerAscii() == 'ignore') || (oldObject.metadata.?annotations[?'kapp.k14s.io/delete-strategy'] == optional.of('orphan')) || (oldObject.metadata.?labels[?'objectset.rio.cattle.io/prune'] == optional.of('false')) || (oldObject.metadata.?annotations[?'client.lifecycle.config.k8s.io/deletion'].orValue('').trim().lowerAscii() == 'detach') || (oldObject.metadata.?annotations[?'cli-utils.sigs.k8s.io/on-remove'].orValue('').trim().lowerAscii() == 'keep') || (oldObject.metadata.?labels[?'fluxcd.controlplane.io/prune'].orValue('').trim().lowerAscii() == 'disabled' || oldObject.metadata.?annotations[?'fluxcd.controlplane.io/prune'].orValue('').trim().lowerAscii() == 'disabled'))"
    name: oldIsKept
  - expression: "(oldObject.metadata.?labels[?'kube-tether.dev/keep-dependents'].orValue('false') != 'false' || oldObject.metadata.?annotations[?'kube-tether.dev/keep-dependents'].orValue('false') != 'false')"
    name: oldKeepsDependents
  - expression: oldObject.metadata.?ownerReferences.orValue([]).exists(r, r.?controller.orValue(false))
    name: oldIsControlled
  - expression: oldObject.metadata.?labels[?'kube-tether.dev/expires'].hasValue()
    name: oldIsLabelled
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: instance-expiry.kube-tether.dev
spec:
  policyName: instance-expiry.kube-tether.dev
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: label.kube-tether.dev
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: "(oldObject == null || object.metadata.?labels != oldObject.metadata.?labels || object.metadata.?annotations != oldObject.metadata.?annotations || object.metadata.?ownerReferences != oldObject.metadata.?ownerReferences || (request.kind.group == '' && request.kind.kind == 'PersistentVolume') || (request.?subResource.orValue('') == '' && object.metadata.?managedFields != oldObject.metadata.?managedFields))"
    name: applies
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector:
      matchExpressions:
      - key: kube-tether.dev/owner
        operator: Exists
    resourceRules:
    - apiGroups:
      - "*"
      apiVersions:
      - "*"
      operations:
      - UPDATE
      resources:
      - "*/*"
      scope: "*"
    - apiGroups:
      - ""
      apiVersions:
      - "*"
      operations:
      - CREATE
      resources:
      - bindings
      - pods/binding
      scope: "*"
    - apiGroups:
      - ""
      apiVersions:
      - "*"
      operations:
      - CREATE
      resources:
      - namespaces
      scope: "*"
    - apiGroups:
      - apiextensions.k8s.io
      apiVersions:
      - "*"
      operations:
      - CREATE
      resources:
      - customresourcedefinitions
      scope: "*"
  validations:
  - expression: variables.newOwner0 == '' || (request.operation == 'UPDATE' && (variables.newIsCopy || variables.newControllers.exists(r, r.uid != variables.newOwner0) || ( variables.newOwner0 == variables.oldOwner0 && !variables.oldIsCopy && !variables.oldControllers.exists(r, r.uid != variables.oldOwner0) && (variables.newStamp == '' || variables.newStamp == variables.oldStamp) && (variables.newIsKept || !variables.lostExemption)))) || variables.mayDelete
    messageExpression: "'this would let the owner that ' + 'the label ' + 'kube-tether.dev/owner' + ' names delete the object' + ', so it needs permission to delete ' + ((request.kind.group == '' && request.kind.kind == 'Binding') ? 'pods' : request.resource.resource + (request.resource.group == '' ? '' : '.' + request.resource.group)) + '; ask someone who has that'"
    reason: Forbidden
  variables:
  - expression: "authorizer.group(request.resource.group).resource((request.kind.group == '' && request.kind.kind == 'Binding') ? 'pods' : request.resource.resource).namespace(request.?namespace.orValue('')).name(object.metadata.name).check('delete').allowed()"
    name: mayDelete
  - expression: "request.kind.group == '' ? '' : '.' + request.kind.group"
    name: group
  - expression: request.kind.kind + variables.group + '/' + object.metadata.?namespace.orValue('') + '/'
    name: prefix
  - expression: object.metadata.?annotations[?'kube-tether.dev/stamp'].orValue('')
    name: newStamp
  - expression: "variables.newStamp.startsWith(variables.prefix) && variables.newStamp.endsWith('*') ? variables.newStamp.substring(size(variables.prefix), size(variables.newStamp) - 1) : ''"
    name: newStem
  - expression: "size(bytes(variables.newStem)) == size(variables.newStem) ? 58 : 14"
    name: newCut
  - expression: object.metadata.?ownerReferences.orValue([])
    name: newReferences
  - expression: "size(variables.newReferences) > 100 ? [] : variables.newReferences.filter(r, r.?controller.orValue(false))"
    name: newControllers
  - expression: object.metadata.?managedFields.orValue([])
    name: newEntries
  - expression: "variables.newStamp == '' ? ((((object.metadata.?annotations[?'replicator.v1.mittwald.de/replicated-at'].hasValue()) || (object.metadata.?annotations[?'replicator.v1.mittwald.de/replicated-from-version'].hasValue())) && !(object.metadata.?annotations[?'replicator.v1.mittwald.de/replicate-from'].hasValue())) || (((object.metadata.?annotations[?'kubed.appscode.com/origin'].hasValue()) || (object.metadata.?labels[?'kubed.appscode.com/origin.name'].hasValue()))) || (((object.metadata.?labels[?'generate.kyverno.io/policy-name'].hasValue()) || (object.metadata.?labels[?'generate.kyverno.io/source-uid'].hasValue())))) || (request.kind.group == '' && request.kind.kind == 'PersistentVolumeClaim' && object.metadata.name.matches('-[0-9]+$') && !(size(variables.newEntries) > 100 || variables.newEntries.exists(e, e.?manager.orValue('').matches('(?i)helm|argo|flux|kustomize|pulumi|fleet')))) : variables.newStamp != variables.prefix + object.metadata.name && (variables.newStem == '' || !object.metadata.name.startsWith(size(variables.newStem) > variables.newCut ? variables.newStem.substring(0, variables.newCut) : variables.newStem))"
    name: newIsCopy
  - expression: "((object.metadata.?labels[?'kube-tether.dev/keep'].orValue('false') != 'false' || object.metadata.?annotations[?'kube-tether.dev/keep'].orValue('false') != 'false') || (object.metadata.?annotations[?'helm.sh/resource-policy'].hasValue()) || (['Delete=false', 'Prune=false', 'Delete=confirm', 'Prune=confirm'].exists(part, object.metadata.?annotations[?'argocd.argoproj.io/sync-options'].orValue('').contains(part))) || (object.metadata.?labels[?'kustomize.toolkit.fluxcd.io/prune'].orValue('').trim().lowerAscii() == 'disabled' || object.metadata.?annotations[?'kustomize.toolkit.fluxcd.io/prune'].orValue('').trim().lowerAscii() == 'disabled') || (object.metadata.?labels[?'kustomize.toolkit.fluxcd.io/reconcile'].orValue('').trim().lowerAscii() == 'disabled' || object.metadata.?annotations[?'kustomize.toolkit.fluxcd.io/reconcile'].orValue('').trim().lowerAscii() == 'disabled') || (object.metadata.?labels[?'kustomize.toolkit.fluxcd.io/ssa'].orValue('').trim().lowerAscii() == 'ignore' || object.metadata.?annotations[?'kustomize.toolkit.fluxcd.io/ssa'].orValue('').trim().lowerAscii() == 'ignore') || (object.metadata.?annotations[?'kapp.k14s.io/delete-strategy'] == optional.of('orphan')) || (object.metadata.?labels[?'objectset.rio.cattle.io/prune'] == optional.of('false')) || (object.metadata.?annotations[?'client.lifecycle.config.k8s.io/deletion'].orValue('').trim().lowerAscii() == 'detach') || (object.metadata.?annotations[?'cli-utils.sigs.k8s.io/on-remove'].orValue('').trim().lowerAscii() == 'keep') || (object.metadata.?labels[?'fluxcd.controlplane.io/prune'].orValue('').trim().lowerAscii() == 'disabled' || object.metadata.?annotations[?'fluxcd.controlplane.io/prune'].orValue('').trim().lowerAscii() == 'disabled'))"
    name: newIsKept
  - expression: object.metadata.?labels[?'kube-tether.dev/owner'].orValue('')
    name: newOwner0
  - expression: oldObject.metadata.?annotations[?'kube-tether.dev/stamp'].orValue('')
    name: oldStamp
  - expression: "variables.oldStamp.startsWith(variables.prefix) && variables.oldStamp.endsWith('*') ? variables.oldStamp.substring(size(variables.prefix), size(variables.oldStamp) - 1) : ''"
    name: oldStem
  - expression: "size(bytes(variables.oldStem)) == size(variables.oldStem) ? 58 : 14"
    name: oldCut
  - expression: oldObject.metadata.?ownerReferences.orValue([])
    name: oldReferences
  - expression: "size(variables.oldReferences) > 100 ? [] : variables.oldReferences.filter(r, r.?controller.orValue(false))"
    name: oldControllers
  - expression: oldObject.metadata.?managedFields.orValue([])
    name: oldEntries
  - expression: "variables.oldStamp == '' ? ((((oldObject.metadata.?annotations[?'replicator.v1.mittwald.de/replicated-at'].hasValue()) || (oldObject.metadata.?annotations[?'replicator.v1.mittwald.de/replicated-from-version'].hasValue())) && !(oldObject.metadata.?annotations[?'replicator.v1.mittwald.de/replicate-from'].hasValue())) || (((oldObject.metadata.?annotations[?'kubed.appscode.com/origin'].hasValue()) || (oldObject.metadata.?labels[?'kubed.appscode.com/origin.name'].hasValue()))) || (((oldObject.metadata.?labels[?'generate.kyverno.io/policy-name'].hasValue()) || (oldObject.metadata.?labels[?'generate.kyverno.io/source-uid'].hasValue())))) || (request.kind.group == '' && request.kind.kind == 'PersistentVolumeClaim' && object.metadata.name.matches('-[0-9]+$') && !(size(variables.oldEntries) > 100 || variables.oldEntries.exists(e, e.?manager.orValue('').matches('(?i)helm|argo|flux|kustomize|pulumi|fleet')))) : variables.oldStamp != variables.prefix + object.metadata.name && (variables.oldStem == '' || !object.metadata.name.startsWith(size(variables.oldStem) > variables.oldCut ? variables.oldStem.substring(0, variables.oldCut) : variables.oldStem))"
    name: oldIsCopy
  - expression: "((oldObject.metadata.?labels[?'kube-tether.dev/keep'].orValue('false') != 'false' || oldObject.metadata.?annotations[?'kube-tether.dev/keep'].orValue('false') != 'false') || (oldObject.metadata.?annotations[?'helm.sh/resource-policy'].hasValue()) || (['Delete=false', 'Prune=false', 'Delete=confirm', 'Prune=confirm'].exists(part, oldObject.metadata.?annotations[?'argocd.argoproj.io/sync-options'].orValue('').contains(part))) || (oldObject.metadata.?labels[?'kustomize.toolkit.fluxcd.io/prune'].orValue('').trim().lowerAscii() == 'disabled' || oldObject.metadata.?annotations[?'kustomize.toolkit.fluxcd.io/prune'].orValue('').trim().lowerAscii() == 'disabled') || (oldObject.metadata.?labels[?'kustomize.toolkit.fluxcd.io/reconcile'].orValue('').trim().lowerAscii() == 'disabled' || oldObject.metadata.?annotations[?'kustomize.toolkit.fluxcd.io/reconcile'].orValue('').trim().lowerAscii() == 'disabled') || (oldObject.metadata.?labels[?'kustomize.toolkit.fluxcd.io/ssa'].orValue('').trim().lowerAscii() == 'ignore' || oldObject.metadata.?annotations[?'kustomize.toolkit.fluxcd.io/ssa'].orValue('').trim().lowerAscii() == 'ignore') || (oldObject.metadata.?annotations[?'kapp.k14s.io/delete-strategy'] == optional.of('orphan')) || (oldObject.metadata.?labels[?'objectset.rio.cattle.io/prune'] == optional.of('false')) || (oldObject.metadata.?annotations[?'client.lifecycle.config.k8s.io/deletion'].orValue('').trim().lowerAscii() == 'detach') || (oldObject.metadata.?annotations[?'cli-utils.sigs.k8s.io/on-remove'].orValue('').trim().lowerAscii() == 'keep') || (oldObject.metadata.?labels[?'fluxcd.controlplane.io/prune'].orValue('').trim().lowerAscii() == 'disabled' || oldObject.metadata.?annotations[?'fluxcd.controlplane.io/prune'].orValue('').trim().lowerAscii() == 'disabled'))"
    name: oldIsKept
  - expression: oldObject.metadata.?labels[?'kube-tether.dev/owner'].orValue('')
    name: oldOwner0
  - expression: "(variables.oldIsKept || (variables.newEntries != variables.oldEntries && (size(variables.newEntries) > 100 || size(variables.oldEntries) > 100 || size(variables.newEntries) == 0 || [string('kube-tether.dev/owner')].exists(key, (oldObject.metadata.?labels[?key].hasValue() || oldObject.metadata.?annotations[?key].hasValue()) && [variables.newEntries.map(e, e.?subresource.orValue('') == '' && ['f:labels', 'f:annotations'].exists(section, e.?fieldsV1[?'f:metadata'][?section][?('f:' + key)].hasValue()), e.?manager.orValue(''))].exists(now, [variables.oldEntries.map(e, e.?subresource.orValue('') == '' && ['f:labels', 'f:annotations'].exists(section, e.?fieldsV1[?'f:metadata'][?section][?('f:' + key)].hasValue()), e.?manager.orValue(''))].exists(before, now.exists(m, m != 'ancient-changes' && !(m in before)) || (!('ancient-changes' in now) && before.exists(m, !(m in now)))))))) || (oldObject.metadata.?labels[?'velero.io/restore-name'].hasValue() && object.metadata.?labels[?'velero.io/restore-name'] != oldObject.metadata.?labels[?'velero.io/restore-name']) || (object.metadata.?annotations[?'kube-tether.dev/adopted'].orValue('') != '' && object.metadata.?annotations[?'kube-tether.dev/adopted'].orValue('') != oldObject.metadata.?annotations[?'kube-tether.dev/adopted'].orValue('')) || ((request.kind.group == '' && request.kind.kind == 'PersistentVolume') && dyn(oldObject).?spec.?claimRef.hasValue() && dyn(object).?spec.?claimRef != dyn(oldObject).?spec.?claimRef) || (variables.newReferences != variables.oldReferences && (size(variables.oldReferences) > 100 || size(variables.newReferences) > 100 || (variables.newStamp == '' && variables.oldReferences.exists(r, !(r in variables.newReferences))))))"
    name: lostExemption
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: label.kube-tether.dev
spec:
  policyName: label.kube-tether.dev
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: policy-label.kube-tether.dev
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: params.spec.label != 'kube-tether.dev/owner' && (object.metadata.?labels[?params.spec.label].orValue('') != '' || (oldObject != null && oldObject.metadata.?labels[?params.spec.label].orValue('') != '')) && (oldObject == null || object.metadata.?labels != oldObject.metadata.?labels || object.metadata.?annotations != oldObject.metadata.?annotations || object.metadata.?ownerReferences != oldObject.metadata.?ownerReferences || (request.kind.group == '' && request.kind.kind == 'PersistentVolume') || (request.?subResource.orValue('') == '' && object.metadata.?managedFields != oldObject.metadata.?managedFields))
    name: applies
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - "*"
      apiVersions:
      - "*"
      operations:
      - UPDATE
      resources:
      - "*/*"
      scope: "*"
    - apiGroups:
      - ""
      apiVersions:
      - "*"
      operations:
      - CREATE
      resources:
      - bindings
      - pods/binding
      scope: "*"
    - apiGroups:
      - ""
      apiVersions:
      - "*"
      operations:
      - CREATE
      resources:
      - namespaces
      scope: "*"
    - apiGroups:
      - apiextensions.k8s.io
      apiVersions:
      - "*"
      operations:
      - CREATE
      resources:
      - customresourcedefinitions
      scope: "*"
  paramKind:
    apiVersion: kube-tether.dev/v1alpha1
    kind: CleanupPolicy
  validations:
  - expression: variables.newOwner0 == '' || (request.operation == 'UPDATE' && (variables.newIsCopy || variables.newControllers.exists(r, r.uid != variables.newOwner0) || ( variables.newOwner0 == variables.oldOwner0 && !variables.oldIsCopy && !variables.oldControllers.exists(r, r.uid != variables.oldOwner0) && (variables.newStamp == '' || variables.newStamp == variables.oldStamp) && (variables.newIsKept || !variables.lostExemption)))) || variables.mayDelete
    messageExpression: "'this would let the owner that ' + 'the label ' + params.spec.label + ' names delete the object' + ', so it needs permission to delete ' + ((request.kind.group == '' && request.kind.kind == 'Binding') ? 'pods' : request.resource.resource + (request.resource.group == '' ? '' : '.' + request.resource.group)) + '; ask someone who has that'"
    reason: Forbidden
  - expression: variables.newOwner1 == '' || (request.operation == 'UPDATE' && (variables.newIsCopy || variables.newControllers.exists(r, r.uid != variables.newOwner1) || ( variables.newOwner1 == variables.oldOwner1 && !variables.oldIsCopy && !variables.oldControllers.exists(r, r.uid != variables.oldOwner1) && (variables.newStamp == '' || variables.newStamp == variables.oldStamp) && (variables.newIsKept || !variables.lostExemption)))) || variables.mayDelete
    messageExpression: "'this would let the owner that ' + 'the label ' + 'kube-tether.dev/owner' + ' names delete the object' + ', so it needs permission to delete ' + ((request.kind.group == '' && request.kind.kind == 'Binding') ? 'pods' : request.resource.resource + (request.resource.group == '' ? '' : '.' + request.resource.group)) + '; ask someone who has that'"
    reason: Forbidden
  variables:
  - expression: "authorizer.group(request.resource.group).resource((request.kind.group == '' && request.kind.kind == 'Binding') ? 'pods' : request.resource.resource).namespace(request.?namespace.orValue('')).name(object.metadata.name).check('delete').allowed()"
    name: mayDelete
  - expression: "request.kind.group == '' ? '' : '.' + request.kind.group"
    name: group
  - expression: request.kind.kind + variables.group + '/' + object.metadata.?namespace.orValue('') + '/'
    name: prefix
  - expression: object.metadata.?annotations[?'kube-tether.dev/stamp'].orValue('')
    name: newStamp
  - expression: "variables.newStamp.startsWith(variables.prefix) && variables.newStamp.endsWith('*') ? variables.newStamp.substring(size(variables.prefix), size(variables.newStamp) - 1) : ''"
    name: newStem
  - expression: "size(bytes(variables.newStem)) == size(variables.newStem) ? 58 : 14"
    name: newCut
  - expression: object.metadata.?ownerReferences.orValue([])
    name: newReferences
  - expression: "size(variables.newReferences) > 100 ? [] : variables.newReferences.filter(r, r.?controller.orValue(false))"
    name: newControllers
  - expression: object.metadata.?managedFields.orValue([])
    name: newEntries
  - expression: "variables.newStamp == '' ? ((((object.metadata.?annotations[?'replicator.v1.mittwald.de/replicated-at'].hasValue()) || (object.metadata.?annotations[?'replicator.v1.mittwald.de/replicated-from-version'].hasValue())) && !(object.metadata.?annotations[?'replicator.v1.mittwald.de/replicate-from'].hasValue())) || (((object.metadata.?annotations[?'kubed.appscode.com/origin'].hasValue()) || (object.metadata.?labels[?'kubed.appscode.com/origin.name'].hasValue()))) || (((object.metadata.?labels[?'generate.kyverno.io/policy-name'].hasValue()) || (object.metadata.?labels[?'generate.kyverno.io/source-uid'].hasValue())))) || (request.kind.group == '' && request.kind.kind == 'PersistentVolumeClaim' && object.metadata.name.matches('-[0-9]+$') && !(size(variables.newEntries) > 100 || variables.newEntries.exists(e, e.?manager.orValue('').matches('(?i)helm|argo|flux|kustomize|pulumi|fleet')))) : variables.newStamp != variables.prefix + object.metadata.name && (variables.newStem == '' || !object.metadata.name.startsWith(size(variables.newStem) > variables.newCut ? variables.newStem.substring(0, variables.newCut) : variables.newStem))"
    name: newIsCopy
  - expression: "((object.metadata.?labels[?'kube-tether.dev/keep'].orValue('false') != 'false' || object.metadata.?annotations[?'kube-tether.dev/keep'].orValue('false') != 'false') || (object.metadata.?annotations[?'helm.sh/resource-policy'].hasValue()) || (['Delete=false', 'Prune=false', 'Delete=confirm', 'Prune=confirm'].exists(part, object.metadata.?annotations[?'argocd.argoproj.io/sync-options'].orValue('').contains(part))) || (object.metadata.?labels[?'kustomize.toolkit.fluxcd.io/prune'].orValue('').trim().lowerAscii() == 'disabled' || object.metadata.?annotations[?'kustomize.toolkit.fluxcd.io/prune'].orValue('').trim().lowerAscii() == 'disabled') || (object.metadata.?labels[?'kustomize.toolkit.fluxcd.io/reconcile'].orValue('').trim().lowerAscii() == 'disabled' || object.metadata.?annotations[?'kustomize.toolkit.fluxcd.io/reconcile'].orValue('').trim().lowerAscii() == 'disabled') || (object.metadata.?labels[?'kustomize.toolkit.fluxcd.io/ssa'].orValue('').trim().lowerAscii() == 'ignore' || object.metadata.?annotations[?'kustomize.toolkit.fluxcd.io/ssa'].orValue('').trim().lowerAscii() == 'ignore') || (object.metadata.?annotations[?'kapp.k14s.io/delete-strategy'] == optional.of('orphan')) || (object.metadata.?labels[?'objectset.rio.cattle.io/prune'] == optional.of('false')) || (object.metadata.?annotations[?'client.lifecycle.config.k8s.io/deletion'].orValue('').trim().lowerAscii() == 'detach') || (object.metadata.?annotations[?'cli-utils.sigs.k8s.io/on-remove'].orValue('').trim().lowerAscii() == 'keep') || (object.metadata.?labels[?'fluxcd.controlplane.io/prune'].orValue('').trim().lowerAscii() == 'disabled' || object.metadata.?annotations[?'fluxcd.controlplane.io/prune'].orValue('').trim().lowerAscii() == 'disabled'))"
    name: newIsKept
  - expression: object.metadata.?labels[?params.spec.label].orValue('')
    name: newOwner0
  - expression: object.metadata.?labels[?'kube-tether.dev/owner'].orValue('')
    name: newOwner1
  - expression: oldObject.metadata.?annotations[?'kube-tether.dev/stamp'].orValue('')
    name: oldStamp
  - expression: "variables.oldStamp.startsWith(variables.prefix) && variables.oldStamp.endsWith('*') ? variables.oldStamp.substring(size(variables.prefix), size(variables.oldStamp) - 1) : ''"
    name: oldStem
  - expression: "size(bytes(variables.oldStem)) == size(variables.oldStem) ? 58 : 14"
    name: oldCut
  - expression: oldObject.metadata.?ownerReferences.orValue([])
    name: oldReferences
  - expression: "size(variables.oldReferences) > 100 ? [] : variables.oldReferences.filter(r, r.?controller.orValue(false))"
    name: oldControllers
  - expression: oldObject.metadata.?managedFields.orValue([])
    name: oldEntries
  - expression: "variables.oldStamp == '' ? ((((oldObject.metadata.?annotations[?'replicator.v1.mittwald.de/replicated-at'].hasValue()) || (oldObject.metadata.?annotations[?'replicator.v1.mittwald.de/replicated-from-version'].hasValue())) && !(oldObject.metadata.?annotations[?'replicator.v1.mittwald.de/replicate-from'].hasValue())) || (((oldObject.metadata.?annotations[?'kubed.appscode.com/origin'].hasValue()) || (oldObject.metadata.?labels[?'kubed.appscode.com/origin.name'].hasValue()))) || (((oldObject.metadata.?labels[?'generate.kyverno.io/policy-name'].hasValue()) || (oldObject.metadata.?labels[?'generate.kyverno.io/source-uid'].hasValue())))) || (request.kind.group == '' && request.kind.kind == 'PersistentVolumeClaim' && object.metadata.name.matches('-[0-9]+$') && !(size(variables.oldEntries) > 100 || variables.oldEntries.exists(e, e.?manager.orValue('').matches('(?i)helm|argo|flux|kustomize|pulumi|fleet')))) : variables.oldStamp != variables.prefix + object.metadata.name && (variables.oldStem == '' || !object.metadata.name.startsWith(size(variables.oldStem) > variables.oldCut ? variables.oldStem.substring(0, variables.oldCut) : variables.oldStem))"
    name: oldIsCopy
  - expression: "((oldObject.metadata.?labels[?'kube-tether.dev/keep'].orValue('false') != 'false' || oldObject.metadata.?annotations[?'kube-tether.dev/keep'].orValue('false') != 'false') || (oldObject.metadata.?annotations[?'helm.sh/resource-policy'].hasValue()) || (['Delete=false', 'Prune=false', 'Delete=confirm', 'Prune=confirm'].exists(part, oldObject.metadata.?annotations[?'argocd.argoproj.io/sync-options'].orValue('').contains(part))) || (oldObject.metadata.?labels[?'kustomize.toolkit.fluxcd.io/prune'].orValue('').trim().lowerAscii() == 'disabled' || oldObject.metadata.?annotations[?'kustomize.toolkit.fluxcd.io/prune'].orValue('').trim().lowerAscii() == 'disabled') || (oldObject.metadata.?labels[?'kustomize.toolkit.fluxcd.io/reconcile'].orValue('').trim().lowerAscii() == 'disabled' || oldObject.metadata.?annotations[?'kustomize.toolkit.fluxcd.io/reconcile'].orValue('').trim().lowerAscii() == 'disabled') || (oldObject.metadata.?labels[?'kustomize.toolkit.fluxcd.io/ssa'].orValue('').trim().lowerAscii() == 'ignore' || oldObject.metadata.?annotations[?'kustomize.toolkit.fluxcd.io/ssa'].orValue('').trim().lowerAscii() == 'ignore') || (oldObject.metadata.?annotations[?'kapp.k14s.io/delete-strategy'] == optional.of('orphan')) || (oldObject.metadata.?labels[?'objectset.rio.cattle.io/prune'] == optional.of('false')) || (oldObject.metadata.?annotations[?'client.lifecycle.config.k8s.io/deletion'].orValue('').trim().lowerAscii() == 'detach') || (oldObject.metadata.?annotations[?'cli-utils.sigs.k8s.io/on-remove'].orValue('').trim().lowerAscii() == 'keep') || (oldObject.metadata.?labels[?'fluxcd.controlplane.io/prune'].orValue('').trim().lowerAscii() == 'disabled' || oldObject.metadata.?annotations[?'fluxcd.controlplane.io/prune'].orValue('').trim().lowerAscii() == 'disabled'))"
    name: oldIsKept
  - expression: oldObject.metadata.?labels[?params.spec.label].orValue('')
    name: oldOwner0
  - expression: oldObject.metadata.?labels[?'kube-tether.dev/owner'].orValue('')
    name: oldOwner1
  - expression: "(variables.oldIsKept || (variables.newEntries != variables.oldEntries && (size(variables.newEntries) > 100 || size(variables.oldEntries) > 100 || size(variables.newEntries) == 0 || [string(params.spec.label), string('kube-tether.dev/owner')].exists(key, (oldObject.metadata.?labels[?key].hasValue() || oldObject.metadata.?annotations[?key].hasValue()) && [variables.newEntries.map(e, e.?subresource.orValue('') == '' && ['f:labels', 'f:annotations'].exists(section, e.?fieldsV1[?'f:metadata'][?section][?('f:' + key)].hasValue()), e.?manager.orValue(''))].exists(now, [variables.oldEntries.map(e, e.?subresource.orValue('') == '' && ['f:labels', 'f:annotations'].exists(section, e.?fieldsV1[?'f:metadata'][?section][?('f:' + key)].hasValue()), e.?manager.orValue(''))].exists(before, now.exists(m, m != 'ancient-changes' && !(m in before)) || (!('ancient-changes' in now) && before.exists(m, !(m in now)))))))) || (oldObject.metadata.?labels[?'velero.io/restore-name'].hasValue() && object.metadata.?labels[?'velero.io/restore-name'] != oldObject.metadata.?labels[?'velero.io/restore-name']) || (object.metadata.?annotations[?'kube-tether.dev/adopted'].orValue('') != '' && object.metadata.?annotations[?'kube-tether.dev/adopted'].orValue('') != oldObject.metadata.?annotations[?'kube-tether.dev/adopted'].orValue('')) || ((request.kind.group == '' && request.kind.kind == 'PersistentVolume') && dyn(oldObject).?spec.?claimRef.hasValue() && dyn(object).?spec.?claimRef != dyn(oldObject).?spec.?claimRef) || (variables.newReferences != variables.oldReferences && (size(variables.oldReferences) > 100 || size(variables.newReferences) > 100 || (variables.newStamp == '' && variables.oldReferences.exists(r, !(r in variables.newReferences))))) || (size([variables.oldOwner0, variables.oldOwner1].filter(owner, owner != '')) > 1 && (((variables.oldOwner0 != '' && variables.newOwner0 != variables.oldOwner0) || (variables.oldOwner1 != '' && variables.newOwner1 != variables.oldOwner1)) || variables.newStamp != variables.oldStamp || variables.newControllers != variables.oldControllers)))"
    name: lostExemption
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: policy-label.kube-tether.dev
spec:
  paramRef:
    parameterNotFoundAction: Allow
    selector:
      matchExpressions:
      - key: kube-tether.dev/compiled
        operator: DoesNotExist
  policyName: policy-label.kube-tether.dev
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: contents.kube-tether.dev
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - "*"
      operations:
      - CREATE
      resources:
      - namespaces
      scope: "*"
    - apiGroups:
      - apiextensions.k8s.io
      apiVersions:
      - "*"
      operations:
      - CREATE
      resources:
      - customresourcedefinitions
      scope: "*"
    - apiGroups:
      - ""
      apiVersions:
      - "*"
      operations:
      - UPDATE
      resources:
      - namespaces/*
      scope: "*"
    - apiGroups:
      - apiextensions.k8s.io
      apiVersions:
      - "*"
      operations:
      - UPDATE
      resources:
      - customresourcedefinitions/*
      scope: "*"
  validations:
  - expression: object.metadata.?annotations[?'kube-tether.dev/delete-contents'].orValue('') != 'true' || (oldObject != null && oldObject.metadata.?annotations[?'kube-tether.dev/delete-contents'].orValue('') == 'true') || variables.mayDelete
    messageExpression: "'kube-tether.dev/delete-contents would let an owner delete all that it holds' + ', so it needs permission to delete ' + ((request.kind.group == '' && request.kind.kind == 'Binding') ? 'pods' : request.resource.resource + (request.resource.group == '' ? '' : '.' + request.resource.group)) + '; ask someone who has that'"
    reason: Forbidden
  variables:
  - expression: "authorizer.group(request.resource.group).resource((request.kind.group == '' && request.kind.kind == 'Binding') ? 'pods' : request.resource.resource).namespace(request.?namespace.orValue('')).name(object.metadata.name).check('delete').allowed()"
    name: mayDelete
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: contents.kube-tether.dev
spec:
  policyName: contents.kube-tether.dev
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: binding.kube-tether.dev
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - "*"
      operations:
      - CREATE
      resources:
      - bindings
      - pods/binding
      scope: "*"
  validations:
  - expression: "!['kube-tether.dev/keep', 'helm.sh/resource-policy', 'argocd.argoproj.io/sync-options', 'kustomize.toolkit.fluxcd.io/prune', 'kustomize.toolkit.fluxcd.io/reconcile', 'kustomize.toolkit.fluxcd.io/ssa', 'kapp.k14s.io/delete-strategy', 'objectset.rio.cattle.io/prune', 'client.lifecycle.config.k8s.io/deletion', 'cli-utils.sigs.k8s.io/on-remove', 'fluxcd.controlplane.io/prune', 'replicator.v1.mittwald.de/replicate-from', 'kube-tether.dev/stamp', 'kube-tether.dev/adopted', 'velero.io/restore-name', 'kube-tether.dev/expires'].exists(key, object.metadata.?labels[?key].hasValue() || object.metadata.?annotations[?key].hasValue()) || variables.mayDelete"
    messageExpression: "'this Binding would change the stamp or a keep mark of the Pod' + ', so it needs permission to delete ' + ((request.kind.group == '' && request.kind.kind == 'Binding') ? 'pods' : request.resource.resource + (request.resource.group == '' ? '' : '.' + request.resource.group)) + '; ask someone who has that'"
    reason: Forbidden
  variables:
  - expression: "authorizer.group(request.resource.group).resource((request.kind.group == '' && request.kind.kind == 'Binding') ? 'pods' : request.resource.resource).namespace(request.?namespace.orValue('')).name(object.metadata.name).check('delete').allowed()"
    name: mayDelete
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: binding.kube-tether.dev
spec:
  policyName: binding.kube-tether.dev
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: orphan.kube-tether.dev
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: "oldObject != null && ( request.options.?orphanDependents.hasValue() ? request.options.orphanDependents : request.options.?propagationPolicy.hasValue() ? request.options.propagationPolicy == 'Orphan' : 'orphan' in oldObject.metadata.?finalizers.orValue([])) && ('kube-tether.dev/cleanup' in oldObject.metadata.?finalizers.orValue([]) || (request.kind.group == 'kube-tether.dev' && request.kind.kind == 'TemplateInstance'))"
    name: applies
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - ""
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - "*"
      apiVersions:
      - "*"
      operations:
      - DELETE
      resources:
      - "*"
      scope: "*"
  validations:
  - expression: "(oldObject.metadata.?labels[?'kube-tether.dev/keep-dependents'].orValue('false') != 'false' || oldObject.metadata.?annotations[?'kube-tether.dev/keep-dependents'].orValue('false') != 'false')"
    messageExpression: "'kube-tether would still delete the dependents after an orphaning delete; to keep them, first run: kubectl annotate ' + request.resource.resource + (request.resource.group == '' ? '' : '.' + request.resource.group) + '/' + (oldObject.metadata.name.matches('^[-\\\\w.:@%]+$') ? oldObject.metadata.name : 'NAME') + (has(oldObject.metadata.namespace) ? ' -n ' + oldObject.metadata.namespace : '') + ' kube-tether.dev/keep-dependents=true'"
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: orphan.kube-tether.dev
spec:
  policyName: orphan.kube-tether.dev
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: policy-orphan.kube-tether.dev
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: "oldObject != null && ( request.options.?orphanDependents.hasValue() ? request.options.orphanDependents : request.options.?propagationPolicy.hasValue() ? request.options.propagationPolicy == 'Orphan' : 'orphan' in oldObject.metadata.?finalizers.orValue([])) && params.spec.owner.group == request.kind.group && params.spec.owner.kind == request.kind.kind && ('kube-tether.dev/cleanup' in oldObject.metadata.?finalizers.orValue([]) || (params.spec.mode == 'Enforce' && !params.?status.?conditions.orValue([]) .exists(c, c.type == 'Ready' && c.status == 'False' && c.reason != 'Unguarded') && (!has(params.spec.owner.selector) || [params.spec.owner.selector].all(s, size(s.?matchLabels.orValue({})) + size(s.?matchExpressions.orValue([])) > 0 && s.?matchLabels.orValue({}).all(k, oldObject.metadata.?labels[?k] == optional.of(s.matchLabels[k])) && s.?matchExpressions.orValue([]).all(e, e.operator in ['In', 'NotIn'] ? size(e.?values.orValue([])) > 0 && (e.operator == 'In') == e.values.exists(v, oldObject.metadata.?labels[?e.key] == optional.of(v)) : size(e.?values.orValue([])) == 0 && (e.operator == 'Exists') == oldObject.metadata.?labels[?e.key].hasValue()))) && (!has(params.spec.owner.names) || params.spec.owner.names.exists(glob, oldObject.metadata.name.matches('^' + glob.replace('.', '[.]').replace('*', '.*').replace('?', '.') + '$')))))"
    name: applies
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - ""
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - "*"
      apiVersions:
      - "*"
      operations:
      - DELETE
      resources:
      - "*"
      scope: "*"
  paramKind:
    apiVersion: kube-tether.dev/v1alpha1
    kind: CleanupPolicy
  validations:
  - expression: "(oldObject.metadata.?labels[?'kube-tether.dev/keep-dependents'].orValue('false') != 'false' || oldObject.metadata.?annotations[?'kube-tether.dev/keep-dependents'].orValue('false') != 'false')"
    messageExpression: "'kube-tether would still delete the dependents after an orphaning delete; to keep them, first run: kubectl annotate ' + request.resource.resource + (request.resource.group == '' ? '' : '.' + request.resource.group) + '/' + (oldObject.metadata.name.matches('^[-\\\\w.:@%]+$') ? oldObject.metadata.name : 'NAME') + (has(oldObject.metadata.namespace) ? ' -n ' + oldObject.metadata.namespace : '') + ' kube-tether.dev/keep-dependents=true'"
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: policy-orphan.kube-tether.dev
spec:
  paramRef:
    parameterNotFoundAction: Allow
    selector:
      matchExpressions:
      - key: kube-tether.dev/compiled
        operator: DoesNotExist
  policyName: policy-orphan.kube-tether.dev
  validationActions:
  - Deny
