apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "howdah.labels" . | nindent 4 }}
spec:
  serviceName: {{ .Release.Name }}-trackers
  replicas: {{ .Values.tracker.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "howdah.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "howdah.labels" . | nindent 8 }}
      annotations: {{- toYaml .Values.tracker.annotations | nindent 8 }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      enableServiceLinks: false
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.tracker.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tracker.tolerations | nindent 8 }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "howdah.selector" . | nindent 20 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: tracker
          image: {{ include "howdah.image" . | quote }}
          args:
            - howdah
            - tracker
            - start
            - --dir=/var/lib/howdah/tracker
            - --keys=/etc/howdah/keys
            - --config=/etc/howdah/settings/config.yaml
            - --listen=0.0.0.0:8470
            - --advertise=$(POD_NAME).{{ include "howdah.domain" . }}
            {{- range splitList "," (include "howdah.pods" .) }}
            - --peer=https://{{ . }}.{{ include "howdah.domain" $ }}:8470
            {{- end }}
            - --label-pods=$(POD_NAME),{{ include "howdah.pods" . }}
            {{- with .Values.staging }}
            - {{ printf "--staging=%s" . | quote }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: HOWDAH_DB
              valueFrom:
                secretKeyRef:
                  name: {{ required "Set database.secret to a Secret that holds a postgres:// URL." .Values.database.secret | quote }}
                  key: {{ .Values.database.key | quote }}
            - { name: TMPDIR, value: /var/lib/howdah }
            {{- with .Values.tracker.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          envFrom: {{- toYaml .Values.tracker.envFrom | nindent 12 }}
          ports:
            - { name: https, containerPort: 8470 }
          # A standby is ready too, or no rollout would end. /readyz is for the leader alone.
          startupProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{- toYaml .Values.tracker.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - { name: state, mountPath: /var/lib/howdah }
            - { name: keys, mountPath: /etc/howdah/keys, readOnly: true }
            - { name: settings, mountPath: /etc/howdah/settings, readOnly: true }
      volumes:
        - name: state
          emptyDir: {}
        - name: keys
          secret:
            secretName: {{ .Values.keysSecret | default (printf "%s-keys" .Release.Name) | quote }}
            defaultMode: 0440
        - name: settings
          configMap: { name: {{ .Release.Name }} }
{{- if gt (int .Values.tracker.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "howdah.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "howdah.selector" . | nindent 6 }}
{{- end }}
