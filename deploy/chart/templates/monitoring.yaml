{{- $labels := merge (dict "app.kubernetes.io/name" "kube-tether") .Values.monitoring.labels }}
{{- $metadata := dict "name" "kube-tether" "namespace" .Release.Namespace "labels" $labels }}

{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: kube-tether
  podMetricsEndpoints:
    - port: http
{{- end }}

{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  {{- /* The alerts of a service that is not installed would fire, or never could. */}}
  {{- $installed := dict "kube-tether" .Values.collector.enabled "kube-tether-audit" .Values.audit.every }}
  {{- $groups := list }}
  {{- range (.Files.Get "monitoring/alerts.yaml" | fromYaml).groups }}
    {{- if get $installed .name }}{{ $groups = append $groups . }}{{ end }}
  {{- end }}
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}

{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- merge (dict "name" "kube-tether-dashboard" "labels" (dict "grafana_dashboard" "1")) $metadata | toYaml | nindent 2 }}
data:
  kube-tether.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
