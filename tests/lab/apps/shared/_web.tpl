{{/* The usual name for a release's objects. Takes: root, chart. */}}
{{- define "lab.fullname" -}}
{{- $release := .root.Release.Name -}}
{{- contains .chart $release | ternary $release (printf "%s-%s" $release .chart) -}}
{{- end }}

{{/* The labels that select an application's pods. Takes: root, app. */}}
{{- define "lab.labels" -}}
{{- dict "app.kubernetes.io/name" .app "app.kubernetes.io/instance" .root.Release.Name | toJson -}}
{{- end }}

{{/* A workload's selector and pod, which answers "APP POD". Takes: root, app, image, port; redirect, claim. */}}
{{- define "lab.web.pods" -}}
selector:
  matchLabels: {{ include "lab.labels" . }}
template:
  metadata:
    labels: {{ include "lab.labels" . }}
  spec:
    containers:
      - name: {{ .app }}
        image: {{ .image }}:lab
        args: [{{ .app }}, {{ .port | quote }}{{ if .redirect }}, redirect{{ end }}]
        # Unlike a readiness probe, this costs nothing once it has passed.
        startupProbe:
          tcpSocket: {port: {{ .port }}}
          periodSeconds: 1
          failureThreshold: 120
        {{- with .claim }}
        volumeMounts:
          - {name: {{ . }}, mountPath: /data}
    volumes:
      - name: {{ . }}
        persistentVolumeClaim: {claimName: {{ . }}}
        {{- end }}
{{- end }}

{{/* The Service in front of those pods. Takes: root, app, port, name, ports (numbers by name). */}}
{{- define "lab.web.service" -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ .name }}
spec:
  selector: {{ include "lab.labels" . }}
  ports:
    {{- range $name, $port := .ports }}
    - {name: {{ $name }}, port: {{ $port }}, targetPort: {{ $.port }}}
    {{- end }}
{{- end }}
