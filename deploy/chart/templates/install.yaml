{{- if has .Release.Namespace (list "default" "kube-system" "kube-public" "kube-node-lease") }}
  {{- fail "whoever may create a Pod in kube-tether's namespace may delete anything, so give it one of its own: --namespace kube-tether --create-namespace" }}
{{- end }}

{{- if .Values.audit.every }}
  {{- $args := prepend .Values.audit.extraArgs (print "--every=" .Values.audit.every) }}
  {{- $values := merge (dict "replicas" 1 "extraArgs" $args) .Values.audit }}
  {{- include "kube-tether.objects" (dict "root" . "file" "audit-service" "values" $values) }}
{{- else if .Values.audit.enabled }}
  {{- include "kube-tether.objects" (dict "root" . "file" "audit" "values" .Values.audit) }}
{{- end }}

{{- if not .Values.collector.enabled }}
  {{- if or .Values.templates.enabled .Values.broker.enabled .Values.tenantRoles.enabled }}
    {{- fail "templates, broker and tenantRoles need the collector; only audit works with collector.enabled=false" }}
  {{- end }}
  {{- if dig "spec" "replicas" 0 (lookup "apps/v1" "Deployment" .Release.Namespace "kube-tether") }}
    {{- fail "without the collector, owners would keep a finalizer that nothing takes off; run `tether uninstall` first" }}
  {{- end }}
{{- else }}

{{- /* Deleting the CRDs would delete users' objects. The requester rule stays with them. */}}
{{- include "kube-tether.objects" (dict "root" . "file" "kept" "annotations" (dict "helm.sh/resource-policy" "keep")) }}
{{- include "kube-tether.objects" (dict "root" . "file" "admission") }}

{{- $role := .Values.collector.narrowRole | ternary "-narrow" "" }}
{{- include "kube-tether.objects" (dict "root" . "file" (print "collector" $role) "values" .Values.collector) }}

{{- if or .Values.templates.enabled .Values.broker.enabled }}
  {{- include "kube-tether.objects" (dict "root" . "file" "templates" "values" .Values.templates) }}
{{- end }}
{{- if .Values.broker.enabled }}
  {{- include "kube-tether.objects" (dict "root" . "file" "broker" "values" .Values.broker) }}
{{- end }}
{{- if .Values.tenantRoles.enabled }}
  {{- include "kube-tether.objects" (dict "root" . "file" "tenant-roles") }}
{{- end }}
{{- if .Values.uninstall.enabled }}
  {{- /* The hook must reach every kind that the collector may have put a finalizer on. */}}
  {{- $values := merge (pick .Values.collector "extraRules") .Values.uninstall }}
  {{- include "kube-tether.objects" (dict "root" . "file" (print "uninstall" $role) "values" $values) }}
{{- end }}
{{- end }}
