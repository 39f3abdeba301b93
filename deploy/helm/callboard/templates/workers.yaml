{{- range $name, $own := .Values.workers }}
{{- $group := mergeOverwrite (deepCopy $.Values.workerDefaults) $own }}
{{- $scaled := and $group.autoscale $.Values.keda.prometheus }}
{{- $args := list "worker" "--concurrency" (toString $group.concurrency) }}
{{- range $group.roles }}{{ $args = append $args (print "--role=" .) }}{{ end }}
{{- range $group.except }}{{ $args = append $args (print "--except=" .) }}{{ end }}
{{- if $group.allowInstall }}{{ $args = append $args "--allow-install" }}{{ end }}
{{- $keys := list (dict "secretRef" (dict "name" $.Values.secrets.keys)) }}
{{- $deployment := dict "root" $ "name" $name "args" $args "resources" $group.resources "envFrom" $keys }}
{{- if not $scaled }}{{ $_ := set $deployment "replicas" $group.replicas }}{{ end }}
---
{{- include "callboard.deployment" $deployment }}
{{- if $scaled }}
{{- $roles := list }}
{{- range required "a group with `autoscale` needs `roles`" $group.roles }}{{ $roles = append $roles (regexQuoteMeta .) }}{{ end }}
{{- $jobs := printf "__name__=~\"callboard_jobs_(waiting|running)\", side=\"coordinator\", namespace=%q" $.Release.Namespace }}
{{- $names := join "|" $roles }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
spec:
  scaleTargetRef: {name: {{ $.Release.Name }}-{{ $name }}}
  minReplicaCount: {{ $group.autoscale.min }}
  maxReplicaCount: {{ $group.autoscale.max }}
  pollingInterval: 5
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ $.Values.keda.prometheus | quote }}
        # Jobs that wait call for more pods, and those that run keep the pods that they are on.
        query: {{ printf "(sum({%s, profile=~%q}) or vector(0)) + (sum({%s, profile!~%q, role=~%q}) or vector(0))" $jobs $names $jobs $names $names | quote }}
        threshold: {{ $group.concurrency | quote }}
{{- end }}
{{- end }}
