{{- if has .Release.Namespace (list "default" "kube-system" "kube-public" "kube-node-lease") }}
  {{- fail "whoever may create a Pod in kube-tether's namespace may delete anything, so give it one of its own: --namespace kube-tether --create-namespace" }}
{{- end }}

{{- /* Deleting the CRDs would delete users' objects. The requester rule stays with them. */}}
{{- include "kube-tether.objects" (dict "root" . "file" "kept" "annotations" (dict "helm.sh/resource-policy" "keep")) }}
{{- include "kube-tether.objects" (dict "root" . "file" "admission") }}

{{- $collector := .Values.collector.narrowRole | ternary "collector-narrow" "collector" }}
{{- include "kube-tether.objects" (dict "root" . "file" $collector "values" .Values.collector) }}

{{- if or .Values.templates.enabled .Values.broker.enabled }}
  {{- include "kube-tether.objects" (dict "root" . "file" "templates" "values" .Values.templates) }}
{{- end }}
{{- if .Values.broker.enabled }}
  {{- include "kube-tether.objects" (dict "root" . "file" "broker" "values" .Values.broker) }}
{{- end }}
{{- if .Values.uninstall.enabled }}
  {{- include "kube-tether.objects" (dict "root" . "file" "uninstall" "values" .Values.uninstall) }}
{{- end }}
