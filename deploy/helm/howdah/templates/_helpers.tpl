{{- define "howdah.labels" -}}
{{ include "howdah.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "howdah.selector" -}}
app.kubernetes.io/name: howdah
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: tracker
{{- end }}

{{- define "howdah.image" -}}
{{ required "Set image to one that was built from deploy/Dockerfile." .Values.image }}
{{- end }}

{{/* The trackers' Pods, as a comma list. */}}
{{- define "howdah.pods" -}}
{{- range $index := until (int .Values.tracker.replicas) }}{{ if $index }},{{ end }}{{ $.Release.Name }}-{{ $index }}{{ end }}
{{- end }}

{{/* What follows a Pod's name in its host name. */}}
{{- define "howdah.domain" -}}
{{ .Release.Name }}-trackers.{{ .Release.Namespace }}.svc
{{- end }}
