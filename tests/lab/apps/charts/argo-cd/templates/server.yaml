{{- $insecure := index .Values.configs.params "server.insecure" | toString }}
{{- $server := dict
  "root" .
  "name" (print (include "lab.fullname" (dict "root" . "chart" "argocd")) "-server")
  "app" "argocd"
  "image" "quay.io/argoproj/argocd"
  "port" 8080
  "ports" (dict "http" 80 "https" 443)
  "redirect" (ne $insecure "true")
}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $server.name }}
spec:
  {{- include "lab.web.pods" $server | nindent 2 }}
---
{{ include "lab.web.service" $server }}
