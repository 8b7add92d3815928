{{- $specs := deepCopy .Values.policies }}
{{- range $key, $name := dict "helm" "helm-releases" "olm" "olm-operators" }}
  {{- $values := get $.Values.shippedPolicies $key }}
  {{- if $values.enabled }}
    {{- if hasKey $specs $name }}
      {{- fail (printf "policies.%s has the name of shippedPolicies.%s; rename it" $name $key) }}
    {{- end }}
    {{- $shipped := $.Files.Get (printf "objects/%s.yaml" $name) | fromYaml }}
    {{- /* A merge replaces a list, and a selector without its shipped expressions would select more. */}}
    {{- $expressions := dig "owner" "selector" "matchExpressions" list $shipped.spec }}
    {{- $expressions = concat $expressions (dig "owner" "selector" "matchExpressions" list $values.spec) }}
    {{- $spec := mergeOverwrite $shipped.spec (deepCopy $values.spec) }}
    {{- if $expressions }}
      {{- $_ := set $spec.owner.selector "matchExpressions" $expressions }}
    {{- end }}
    {{- $_ := set $specs $name $spec }}
  {{- end }}
{{- end }}
{{- if and $specs (not .Values.collector.enabled) }}
  {{- fail "policies and shippedPolicies need the collector; only audit works with collector.enabled=false" }}
{{- end }}

{{- range $name, $spec := $specs }}
---
apiVersion: kube-tether.dev/v1alpha1
kind: CleanupPolicy
metadata:
  name: {{ quote $name }}
  labels:
    app.kubernetes.io/name: kube-tether
  {{- /*
  Helm refuses a release with a kind that the cluster does not serve yet. So the release that brings the CRD creates its
  policies afterwards, as hooks, with the marks by which the next upgrade takes them over.
  */}}
  {{- if not ($.Capabilities.APIVersions.Has "kube-tether.dev/v1alpha1/CleanupPolicy") }}
    app.kubernetes.io/managed-by: {{ $.Release.Service }}
  annotations:
    helm.sh/hook: post-install,post-upgrade
    meta.helm.sh/release-name: {{ quote $.Release.Name }}
    meta.helm.sh/release-namespace: {{ quote $.Release.Namespace }}
  {{- end }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
