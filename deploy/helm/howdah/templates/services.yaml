# Leads to whichever tracker has labelled itself the leader.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "howdah.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "howdah.selector" . | nindent 4 }}
    howdah/leader: "true"
  ports:
    - { name: https, port: {{ .Values.service.port }}, targetPort: https }
---
# Gives each tracker a name of its own. Workers have them all, and find the leader themselves.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-trackers
  labels: {{- include "howdah.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "howdah.selector" . | nindent 4 }}
  ports:
    - { name: https, port: 8470, targetPort: https }
