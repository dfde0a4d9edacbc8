{{- with .Values.configs }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  url: {{ .cm.url | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cmd-params-cm
data:
  server.insecure: {{ index .params "server.insecure" | quote }}
---
apiVersion: v1
kind: Secret
metadata:
  name: argocd-secret
{{- with .secret.argocdServerAdminPassword }}
data:
  admin.password: {{ b64enc . }}
  # As in the real chart, no two renderings are alike.
  admin.passwordMtime: {{ dateInZone "2006-01-02T15:04:05Z" now "UTC" | b64enc }}
{{- end }}
{{- end }}
