apiVersion: v2
name: kube-tether
description: A garbage collector for objects in other namespaces and at cluster scope, which ownerReferences cannot own
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [garbage-collection, finalizer, operator, openshift]
