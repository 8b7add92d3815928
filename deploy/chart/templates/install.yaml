{{- if has .Release.Namespace (list "default" "kube-system" "kube-public" "kube-node-lease") }}
  {{- fail "whoever may create a Pod in kube-tether's namespace may delete anything, so give it one of its own: --namespace kube-tether --create-namespace" }}
{{- end }}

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
{{- if .Values.uninstall.enabled }}
  {{- /* The hook must reach every kind that the collector may have put a finalizer on. */}}
  {{- $values := merge (pick .Values.collector "extraRules") .Values.uninstall }}
  {{- include "kube-tether.objects" (dict "root" . "file" (print "uninstall" $role) "values" $values) }}
{{- end }}
