{{- $name := .Release.Name }}
{{- $pool := dict "kind" "kubernetes" "image" (include "howdah.image" .) "secret" (printf "%s-worker" $name) }}
{{- with .Values.imagePullSecrets }}{{ $_ := set $pool "pod" (dict "imagePullSecrets" .) }}{{ end }}
{{- $pools := dict "workers" (mergeOverwrite $pool (deepCopy .Values.workers)) }}
{{- $settings := mergeOverwrite (dict "version" 1 "pools" $pools) (deepCopy .Values.settings) }}
{{- $inNamespace := printf "%s.%s" $name .Release.Namespace }}
{{- $names := list $name $inNamespace (printf "%s.svc" $inNamespace) (printf "%s.svc.cluster.local" $inNamespace) }}
{{- $_ := set $settings "hostNames" (concat $names (default list $settings.hostNames)) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels: {{- include "howdah.labels" . | nindent 4 }}
data:
  config.yaml: | {{- toYaml $settings | nindent 4 }}
