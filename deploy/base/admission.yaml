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
  name: label.kube-tether.dev
spec:
  failurePolicy: Fail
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
  - expression: variables.harmless || authorizer.group(request.resource.group).resource(variables.resource).namespace(request.?namespace.orValue('')).name(object.metadata.name).check('delete').allowed()
    messageExpression: "'this would let the owner that the label ' + 'kube-tether.dev/owner' + ' names delete the object' + ', so it needs permission to delete ' + ((request.kind.group == '' && request.kind.kind == 'Binding') ? 'pods' : request.resource.resource + (request.resource.group == '' ? '' : '.' + request.resource.group)) + '; ask someone who has that'"
    reason: Forbidden
  variables:
  - expression: "request.kind.group == '' ? '' : '.' + request.kind.group"
    name: group
  - expression: request.kind.kind + variables.group + '/' + object.metadata.?namespace.orValue('') + '/'
    name: prefix
  - expression: object.metadata.?labels[?'kube-tether.dev/owner'].orValue('')
    name: newOwner
  - expression: object.metadata.?annotations[?'kube-tether.dev/stamp'].orValue('')
    name: newStamp
  - expression: "variables.newStamp.startsWith(variables.prefix) && variables.newStamp.endsWith('*') ? variables.newStamp.substring(size(variables.prefix), size(variables.newStamp) - 1) : ''"
    name: newStem
  - expression: "size(bytes(variables.newStem)) == size(variables.newStem) ? 58 : 14"
    name: newCut
  - expression: "(size(object.metadata.?ownerReferences.orValue([])) > 1000 ? false : object.metadata.?ownerReferences.orValue([]).exists(r, r.?controller.orValue(false) && r.uid != variables.newOwner)) || (variables.newStamp == '' ? request.kind.group == '' && request.kind.kind == 'PersistentVolumeClaim' && object.metadata.name.matches('-[0-9]+$') : variables.newStamp != variables.prefix + object.metadata.name && (variables.newStem == '' || !object.metadata.name.startsWith(size(variables.newStem) > variables.newCut ? variables.newStem.substring(0, variables.newCut) : variables.newStem)))"
    name: newIsCopy
  - expression: object.metadata.?annotations[?'kube-tether.dev/keep'].orValue('').trim().lowerAscii() == 'true' || object.metadata.?annotations[?'helm.sh/resource-policy'].orValue('').trim().lowerAscii() == 'keep' || object.metadata.?annotations[?'argocd.argoproj.io/sync-options'].orValue('').contains('Delete=false') || object.metadata.?annotations[?'argocd.argoproj.io/sync-options'].orValue('').contains('Prune=false') || object.metadata.?annotations[?'kustomize.toolkit.fluxcd.io/prune'].orValue('').trim().lowerAscii() == 'disabled' || object.metadata.?labels[?'kustomize.toolkit.fluxcd.io/prune'].orValue('').trim().lowerAscii() == 'disabled'
    name: newIsKept
  - expression: oldObject.metadata.?labels[?'kube-tether.dev/owner'].orValue('')
    name: oldOwner
  - expression: oldObject.metadata.?annotations[?'kube-tether.dev/stamp'].orValue('')
    name: oldStamp
  - expression: "variables.oldStamp.startsWith(variables.prefix) && variables.oldStamp.endsWith('*') ? variables.oldStamp.substring(size(variables.prefix), size(variables.oldStamp) - 1) : ''"
    name: oldStem
  - expression: "size(bytes(variables.oldStem)) == size(variables.oldStem) ? 58 : 14"
    name: oldCut
  - expression: "(size(oldObject.metadata.?ownerReferences.orValue([])) > 1000 ? true : oldObject.metadata.?ownerReferences.orValue([]).exists(r, r.?controller.orValue(false) && r.uid != variables.oldOwner)) || (variables.oldStamp == '' ? request.kind.group == '' && request.kind.kind == 'PersistentVolumeClaim' && object.metadata.name.matches('-[0-9]+$') : variables.oldStamp != variables.prefix + object.metadata.name && (variables.oldStem == '' || !object.metadata.name.startsWith(size(variables.oldStem) > variables.oldCut ? variables.oldStem.substring(0, variables.oldCut) : variables.oldStem)))"
    name: oldIsCopy
  - expression: oldObject.metadata.?annotations[?'kube-tether.dev/keep'].orValue('').trim().lowerAscii() == 'true' || oldObject.metadata.?annotations[?'helm.sh/resource-policy'].orValue('').trim().lowerAscii() == 'keep' || oldObject.metadata.?annotations[?'argocd.argoproj.io/sync-options'].orValue('').contains('Delete=false') || oldObject.metadata.?annotations[?'argocd.argoproj.io/sync-options'].orValue('').contains('Prune=false') || oldObject.metadata.?annotations[?'kustomize.toolkit.fluxcd.io/prune'].orValue('').trim().lowerAscii() == 'disabled' || oldObject.metadata.?labels[?'kustomize.toolkit.fluxcd.io/prune'].orValue('').trim().lowerAscii() == 'disabled'
    name: oldIsKept
  - expression: variables.newOwner == '' || (request.operation == 'UPDATE' && (variables.newIsCopy || ( variables.newOwner == variables.oldOwner && !variables.oldIsCopy && (variables.newStamp == '' || variables.newStamp == variables.oldStamp) && (variables.newIsKept || !variables.oldIsKept))))
    name: harmless
  - expression: "(request.kind.group == '' && request.kind.kind == 'Binding') ? 'pods' : request.resource.resource"
    name: resource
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
  - expression: params.spec.label != 'kube-tether.dev/owner' && object.metadata.?labels[?params.spec.label].orValue('') != ''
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
  - expression: variables.harmless || authorizer.group(request.resource.group).resource(variables.resource).namespace(request.?namespace.orValue('')).name(object.metadata.name).check('delete').allowed()
    messageExpression: "'this would let the owner that the label ' + params.spec.label + ' names delete the object' + ', so it needs permission to delete ' + ((request.kind.group == '' && request.kind.kind == 'Binding') ? 'pods' : request.resource.resource + (request.resource.group == '' ? '' : '.' + request.resource.group)) + '; ask someone who has that'"
    reason: Forbidden
  variables:
  - expression: "request.kind.group == '' ? '' : '.' + request.kind.group"
    name: group
  - expression: request.kind.kind + variables.group + '/' + object.metadata.?namespace.orValue('') + '/'
    name: prefix
  - expression: object.metadata.?labels[?params.spec.label].orValue('')
    name: newOwner
  - expression: object.metadata.?annotations[?'kube-tether.dev/stamp'].orValue('')
    name: newStamp
  - expression: "variables.newStamp.startsWith(variables.prefix) && variables.newStamp.endsWith('*') ? variables.newStamp.substring(size(variables.prefix), size(variables.newStamp) - 1) : ''"
    name: newStem
  - expression: "size(bytes(variables.newStem)) == size(variables.newStem) ? 58 : 14"
    name: newCut
  - expression: "(size(object.metadata.?ownerReferences.orValue([])) > 1000 ? false : object.metadata.?ownerReferences.orValue([]).exists(r, r.?controller.orValue(false) && r.uid != variables.newOwner)) || (variables.newStamp == '' ? request.kind.group == '' && request.kind.kind == 'PersistentVolumeClaim' && object.metadata.name.matches('-[0-9]+$') : variables.newStamp != variables.prefix + object.metadata.name && (variables.newStem == '' || !object.metadata.name.startsWith(size(variables.newStem) > variables.newCut ? variables.newStem.substring(0, variables.newCut) : variables.newStem)))"
    name: newIsCopy
  - expression: object.metadata.?annotations[?'kube-tether.dev/keep'].orValue('').trim().lowerAscii() == 'true' || object.metadata.?annotations[?'helm.sh/resource-policy'].orValue('').trim().lowerAscii() == 'keep' || object.metadata.?annotations[?'argocd.argoproj.io/sync-options'].orValue('').contains('Delete=false') || object.metadata.?annotations[?'argocd.argoproj.io/sync-options'].orValue('').contains('Prune=false') || object.metadata.?annotations[?'kustomize.toolkit.fluxcd.io/prune'].orValue('').trim().lowerAscii() == 'disabled' || object.metadata.?labels[?'kustomize.toolkit.fluxcd.io/prune'].orValue('').trim().lowerAscii() == 'disabled'
    name: newIsKept
  - expression: oldObject.metadata.?labels[?params.spec.label].orValue('')
    name: oldOwner
  - expression: oldObject.metadata.?annotations[?'kube-tether.dev/stamp'].orValue('')
    name: oldStamp
  - expression: "variables.oldStamp.startsWith(variables.prefix) && variables.oldStamp.endsWith('*') ? variables.oldStamp.substring(size(variables.prefix), size(variables.oldStamp) - 1) : ''"
    name: oldStem
  - expression: "size(bytes(variables.oldStem)) == size(variables.oldStem) ? 58 : 14"
    name: oldCut
  - expression: "(size(oldObject.metadata.?ownerReferences.orValue([])) > 1000 ? true : oldObject.metadata.?ownerReferences.orValue([]).exists(r, r.?controller.orValue(false) && r.uid != variables.oldOwner)) || (variables.oldStamp == '' ? request.kind.group == '' && request.kind.kind == 'PersistentVolumeClaim' && object.metadata.name.matches('-[0-9]+$') : variables.oldStamp != variables.prefix + object.metadata.name && (variables.oldStem == '' || !object.metadata.name.startsWith(size(variables.oldStem) > variables.oldCut ? variables.oldStem.substring(0, variables.oldCut) : variables.oldStem)))"
    name: oldIsCopy
  - expression: oldObject.metadata.?annotations[?'kube-tether.dev/keep'].orValue('').trim().lowerAscii() == 'true' || oldObject.metadata.?annotations[?'helm.sh/resource-policy'].orValue('').trim().lowerAscii() == 'keep' || oldObject.metadata.?annotations[?'argocd.argoproj.io/sync-options'].orValue('').contains('Delete=false') || oldObject.metadata.?annotations[?'argocd.argoproj.io/sync-options'].orValue('').contains('Prune=false') || oldObject.metadata.?annotations[?'kustomize.toolkit.fluxcd.io/prune'].orValue('').trim().lowerAscii() == 'disabled' || oldObject.metadata.?labels[?'kustomize.toolkit.fluxcd.io/prune'].orValue('').trim().lowerAscii() == 'disabled'
    name: oldIsKept
  - expression: variables.newOwner == '' || (request.operation == 'UPDATE' && (variables.newIsCopy || ( variables.newOwner == variables.oldOwner && !variables.oldIsCopy && (variables.newStamp == '' || variables.newStamp == variables.oldStamp) && (variables.newIsKept || !variables.oldIsKept))))
    name: harmless
  - expression: "(request.kind.group == '' && request.kind.kind == 'Binding') ? 'pods' : request.resource.resource"
    name: resource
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
    selector: {}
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
  - expression: variables.harmless || authorizer.group(request.resource.group).resource(variables.resource).namespace(request.?namespace.orValue('')).name(object.metadata.name).check('delete').allowed()
    messageExpression: "'kube-tether.dev/delete-contents would let an owner delete all that it holds' + ', so it needs permission to delete ' + ((request.kind.group == '' && request.kind.kind == 'Binding') ? 'pods' : request.resource.resource + (request.resource.group == '' ? '' : '.' + request.resource.group)) + '; ask someone who has that'"
    reason: Forbidden
  variables:
  - expression: object.metadata.?annotations[?'kube-tether.dev/delete-contents'].orValue('') != 'true' || (oldObject != null && oldObject.metadata.?annotations[?'kube-tether.dev/delete-contents'].orValue('') == 'true')
    name: harmless
  - expression: "(request.kind.group == '' && request.kind.kind == 'Binding') ? 'pods' : request.resource.resource"
    name: resource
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
  - expression: variables.harmless || authorizer.group(request.resource.group).resource(variables.resource).namespace(request.?namespace.orValue('')).name(object.metadata.name).check('delete').allowed()
    messageExpression: "'this Binding would change the stamp or a keep mark of the Pod' + ', so it needs permission to delete ' + ((request.kind.group == '' && request.kind.kind == 'Binding') ? 'pods' : request.resource.resource + (request.resource.group == '' ? '' : '.' + request.resource.group)) + '; ask someone who has that'"
    reason: Forbidden
  variables:
  - expression: "!['kube-tether.dev/stamp', 'kube-tether.dev/keep', 'helm.sh/resource-policy', 'argocd.argoproj.io/sync-options', 'kustomize.toolkit.fluxcd.io/prune'].exists(mark, object.metadata.?annotations[?mark].hasValue() || object.metadata.?labels[?mark].hasValue())"
    name: harmless
  - expression: "(request.kind.group == '' && request.kind.kind == 'Binding') ? 'pods' : request.resource.resource"
    name: resource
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
  - expression: oldObject.metadata.?annotations[?'kube-tether.dev/keep-dependents'].orValue('').trim().lowerAscii() == 'true'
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
  - expression: "oldObject != null && ( request.options.?orphanDependents.hasValue() ? request.options.orphanDependents : request.options.?propagationPolicy.hasValue() ? request.options.propagationPolicy == 'Orphan' : 'orphan' in oldObject.metadata.?finalizers.orValue([])) && params.spec.mode == 'Enforce' && params.spec.owner.group == request.kind.group && params.spec.owner.kind == request.kind.kind && !params.?status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'False') && (!has(params.spec.owner.selector) || [params.spec.owner.selector].all(s, size(s.?matchLabels.orValue({})) + size(s.?matchExpressions.orValue([])) > 0 && s.?matchLabels.orValue({}).all(k, oldObject.metadata.?labels[?k] == optional.of(s.matchLabels[k])) && s.?matchExpressions.orValue([]).all(e, e.operator in ['In', 'NotIn'] ? size(e.?values.orValue([])) > 0 && (e.operator == 'In') == e.values.exists(v, oldObject.metadata.?labels[?e.key] == optional.of(v)) : size(e.?values.orValue([])) == 0 && (e.operator == 'Exists') == oldObject.metadata.?labels[?e.key].hasValue())))"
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
  - expression: oldObject.metadata.?annotations[?'kube-tether.dev/keep-dependents'].orValue('').trim().lowerAscii() == 'true'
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
    selector: {}
  policyName: policy-orphan.kube-tether.dev
  validationActions:
  - Deny
