{{/*
Prints the objects in objects/FILE.yaml, which are generated from the same source as `tether manifests`.
Takes: root (the chart's context), file, values (the section for the service, if there is one) and annotations.
*/}}
{{- define "kube-tether.objects" -}}
{{- $text := .root.Files.Get (printf "objects/%s.yaml" .file) | replace "{namespace}" .root.Release.Namespace }}
{{- range $object := fromYamlArray $text }}
  {{- with $.annotations }}
    {{- $_ := merge $object.metadata (dict "annotations" .) }}
  {{- end }}
  {{- if and (eq $object.kind "ClusterRole") (has $object.metadata.name (list "kube-tether" "kube-tether-uninstall")) }}
    {{- $_ := set $object "rules" (concat $object.rules ($.values.extraRules | default list)) }}
  {{- end }}
  {{- if eq $object.kind "Deployment" }}
    {{- $_ := set $object.spec "replicas" (int $.values.replicas) }}
  {{- end }}
  {{- if has $object.kind (list "Deployment" "Job") }}
    {{- $_ := include "kube-tether.pod" (dict "root" $.root "values" $.values "pod" $object.spec.template) }}
  {{- end }}
  {{- if eq $object.kind "CronJob" }}
    {{- $pod := $object.spec.jobTemplate.spec.template }}
    {{- $container := first $pod.spec.containers }}
    {{- /* The last argument is --fail-on. */}}
    {{- $args := initial $container.args }}
    {{- with $.values.failOn }}{{ $args = append $args (print "--fail-on=" (join "," .)) }}{{ end }}
    {{- $_ := set $container "args" $args }}
    {{- $_ := set $object.spec "schedule" $.values.schedule }}
    {{- $_ := include "kube-tether.pod" (dict "root" $.root "values" $.values "pod" $pod) }}
  {{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}

{{/* Puts the values into a Pod template, in place. Takes: root, values and pod. */}}
{{- define "kube-tether.pod" -}}
{{- $all := .root.Values }}
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- with get $all $field }}{{ $_ := set $.pod.spec $field . }}{{ end }}
{{- end }}
{{- with $all.podLabels }}{{ $_ := merge $.pod.metadata.labels . }}{{ end }}
{{- with $all.podAnnotations }}{{ $_ := set $.pod.metadata "annotations" . }}{{ end }}

{{- $container := first .pod.spec.containers }}
{{- $version := printf ":%s" ($all.image.tag | default .root.Chart.AppVersion) }}
{{- with $all.image.digest }}{{ $version = printf "@%s" . }}{{ end }}
{{- $_ := set $container "image" (print $all.image.repository $version) }}
{{- with $all.image.pullPolicy }}{{ $_ := set $container "imagePullPolicy" . }}{{ end }}
{{- with .values.extraArgs }}{{ $_ := set $container "args" (concat $container.args .) }}{{ end }}
{{- with .values.extraEnv }}{{ $_ := set $container "env" (concat ($container.env | default list) .) }}{{ end }}
{{- with .values.resources }}{{ $_ := mergeOverwrite $container.resources . }}{{ end }}
{{- end }}
