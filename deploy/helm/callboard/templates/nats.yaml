{{- if not .Values.nats.url }}
{{- $name := printf "%s-nats" .Release.Name }}
{{- $self := list . "nats" }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
data:
  nats.conf: |
    server_name: $POD_NAME
    http_port: 8222
    lame_duck_duration: 30s
    lame_duck_grace_period: 5s
    authorization {
      user: {{ .Values.nats.user | quote }}
      password: $QUOTED_PASSWORD
    }
    jetstream {
      store_dir: /data
      sync_interval: always
    }
    cluster {
      name: {{ $name | quote }}
      port: 6222
      # A pod's address changes, so clients keep to the Service.
      no_advertise: true
      authorization {
        user: peer
        password: $QUOTED_PASSWORD
      }
      routes: $ROUTES
    }
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
spec:
  selector: {{- include "callboard.labels" $self | nindent 4 }}
  ports:
    - {name: client, port: 4222}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-peers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "callboard.labels" $self | nindent 4 }}
  ports:
    - {name: cluster, port: 6222}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "callboard.labels" $self | nindent 4 }}
spec:
  replicas: 3
  serviceName: {{ $name }}-peers
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "callboard.labels" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "callboard.labels" $self | nindent 8 }}
    spec:
      {{- include "callboard.pod" $self | nindent 6 }}
      terminationGracePeriodSeconds: 60
      containers:
        - name: nats
          image: {{ .Values.nats.image | quote }}
          command: [nats-server, --config, /etc/callboard/nats.conf]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- include "callboard.natsPassword" . | nindent 12 }}
            # The server reads a variable as configuration, where a password that begins with a digit is a number.
            - {name: QUOTED_PASSWORD, value: '"$(NATS_PASSWORD)"'}
            - name: ROUTES
              value: '[{{ range until 3 }}"nats://peer:$(NATS_PASSWORD)@{{ $name }}-{{ . }}.{{ $name }}-peers:6222"{{ if lt . 2 }}, {{ end }}{{ end }}]'
          startupProbe:
            httpGet: {path: /healthz, port: 8222}
            periodSeconds: 3
            failureThreshold: 200
          livenessProbe:
            httpGet: {path: "/healthz?js-enabled-only=true", port: 8222}
          readinessProbe:
            httpGet: {path: "/healthz?js-server-only=true", port: 8222}
            periodSeconds: 3
          lifecycle:
            # Lame duck mode: it hands over its streams, and lets its clients go by degrees.
            preStop:
              exec: {command: [sh, -c, "kill -USR2 1 && sleep 45"]}
          resources: {{ toJson .Values.nats.resources }}
          {{- include "callboard.restricted" . | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/callboard}
            - {name: data, mountPath: /data}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        storageClassName: {{ toJson .Values.nats.storageClassName }}
        resources:
          requests: {storage: {{ .Values.nats.storage | quote }}}
---
{{ include "callboard.oneAtATime" $self }}
{{- end }}
