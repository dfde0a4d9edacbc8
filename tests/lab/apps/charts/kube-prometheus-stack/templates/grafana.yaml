{{- if .Values.grafana.enabled }}
{{- $name := include "lab.fullname" (dict "root" . "chart" "grafana") }}
{{- $values := .Values.grafana }}
{{- $grafana := dict
  "root" .
  "name" $name
  "app" "grafana"
  "image" "docker.io/grafana/grafana"
  "port" 3000
  "ports" (dict "http-web" 80)
  "claim" ($values.persistence.enabled | ternary $name "")
}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
spec:
  strategy: {{ toJson $values.deploymentStrategy }}
  {{- include "lab.web.pods" $grafana | nindent 2 }}
---
{{ include "lab.web.service" $grafana }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
data:
  admin-user: {{ b64enc "admin" }}
  admin-password: {{ $values.adminPassword | default (randAlphaNum 40) | b64enc }}
{{- if $grafana.claim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}
spec:
  {{- with $values.persistence.storageClassName }}
  storageClassName: {{ . }}
  {{- end }}
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: {{ $values.persistence.size }}}
{{- end }}
{{- end }}
