{{- $args := list "serve" "--listen" "0.0.0.0:7700" "--model" (required "set `model`, such as openai/gpt-4.1-mini" .Values.model) }}
{{- $token := dict "name" "CALLBOARD_TOKEN" "valueFrom" (dict "secretKeyRef" (dict "name" .Values.secrets.own "key" "token")) }}
{{- include "callboard.deployment" (dict "root" . "name" "serve" "replicas" .Values.serve.replicas "args" $args "resources" .Values.serve.resources "env" (list $token)) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "callboard.labels" (list . "serve") | nindent 4 }}
spec:
  selector: {{- include "callboard.labels" (list . "serve") | nindent 4 }}
  ports:
    - {name: api, port: 7700}
---
{{ include "callboard.oneAtATime" (list . "serve") }}
