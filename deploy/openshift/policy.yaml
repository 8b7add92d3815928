# Makes OpenShift's own TemplateInstances owners: kubectl apply -f deploy/openshift/policy.yaml
# See "OpenShift's own TemplateInstances" in docs/templates.md.
apiVersion: kube-tether.dev/v1alpha1
kind: CleanupPolicy
metadata:
  name: openshift-templateinstances
  labels:
    app.kubernetes.io/name: kube-tether
spec:
  owner:
    group: template.openshift.io
    kind: TemplateInstance
  label: template.openshift.io/template-instance-owner
  # kube-tether does not wait for OpenShift's cleanup, and takes its finalizer off once every labelled object is gone.
  # That also frees instances that are stuck on it. With an empty list, OpenShift's cleanup goes first.
  replaces:
    - template.openshift.io/finalizer
