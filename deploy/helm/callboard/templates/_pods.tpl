{{/* Takes (list $ COMPONENT). */}}
{{- define "callboard.labels" -}}
app.kubernetes.io/name: callboard
app.kubernetes.io/instance: {{ (index . 0).Release.Name | quote }}
app.kubernetes.io/component: {{ index . 1 | quote }}
{{- end }}

{{/* What the `restricted` level asks of a pod, and spreading over nodes. Takes (list $ COMPONENT). */}}
{{- define "callboard.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
imagePullSecrets: {{ toJson (index . 0).Values.imagePullSecrets }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "callboard.labels" . | nindent 8 }}
{{- end }}

{{- define "callboard.restricted" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "callboard.natsPassword" -}}
- name: NATS_PASSWORD
  valueFrom:
    secretKeyRef: {name: {{ .Values.secrets.own | quote }}, key: nats-password}
{{- end }}

{{/* A Deployment of callboard. Takes a dict of root, name, replicas, args, resources, and optionally env and envFrom. */}}
{{- define "callboard.deployment" -}}
{{- $values := .root.Values }}
{{- $self := list .root .name }}
{{- $nats := $values.nats.url | default (printf "nats://%s-nats:4222" .root.Release.Name) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .root.Release.Name }}-{{ .name }}
  labels: {{- include "callboard.labels" $self | nindent 4 }}
spec:
  {{- if not (kindIs "invalid" .replicas) }}
  replicas: {{ .replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {{- include "callboard.labels" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "callboard.labels" $self | nindent 8 }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7701"
    spec:
      {{- include "callboard.pod" $self | nindent 6 }}
      terminationGracePeriodSeconds: {{ add $values.graceSeconds 10 }}
      containers:
        - name: callboard
          image: {{ required "set `image` to one built from deploy/Dockerfile" $values.image | quote }}
          args: {{ concat .args (list "--nats" $nats "--wait-for-nats" "--replicas" (toString $values.nats.journalReplicas) "--monitor" "0.0.0.0:7701" "--log-format" "json" "--grace" (toString $values.graceSeconds)) | toJson }}
          env:
            - {name: NATS_USER, value: {{ $values.nats.user | quote }}}
            {{- include "callboard.natsPassword" .root | nindent 12 }}
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ $values.otlpEndpoint | quote }}}
            {{- range concat (.env | default list) $values.env }}
            - {{ toJson . }}
            {{- end }}
          envFrom: {{ .envFrom | default list | toJson }}
          ports:
            - {name: monitor, containerPort: 7701}
          livenessProbe:
            httpGet: {path: /healthz, port: monitor}
            timeoutSeconds: 6
          readinessProbe:
            httpGet: {path: /readyz, port: monitor}
            periodSeconds: 3
            timeoutSeconds: 6
          resources: {{ toJson .resources }}
          {{- include "callboard.restricted" . | nindent 10 }}
          volumeMounts: {{ concat (list (dict "name" "data" "mountPath" "/data") (dict "name" "tmp" "mountPath" "/tmp")) $values.volumeMounts | toJson }}
      volumes: {{ concat (list (dict "name" "data" "emptyDir" dict) (dict "name" "tmp" "emptyDir" dict)) $values.volumes | toJson }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "callboard.oneAtATime" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ (index . 0).Release.Name }}-{{ index . 1 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "callboard.labels" . | nindent 6 }}
{{- end }}
