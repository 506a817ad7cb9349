# The leader writes the workers' token here. It is made now so that the trackers need no right to create Secrets.
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-worker
  labels: {{- include "howdah.labels" . | nindent 4 }}
{{- if not .Values.keysSecret }}
{{- $name := printf "%s-keys" .Release.Name }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "howdah.labels" . | nindent 4 }}
  annotations:
    # The database is no use without these.
    helm.sh/resource-policy: keep
immutable: true
data:
  {{- with (lookup "v1" "Secret" .Release.Namespace $name).data }}
  {{- toYaml . | nindent 2 }}
  {{- else }}
  {{- $authority := genCA "Howdah" 7300 }}
  secret: {{ randAlphaNum 48 | b64enc }}
  ca.pem: {{ $authority.Cert | b64enc }}
  ca.key: {{ $authority.Key | b64enc }}
  {{- end }}
{{- end }}
