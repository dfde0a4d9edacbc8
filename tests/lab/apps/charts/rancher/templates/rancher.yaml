apiVersion: apps/v1
kind: Deployment
metadata:
  name: rancher
spec:
  replicas: {{ .Values.replicas }}
  # Helm takes a paused Deployment for ready, so no controller or node is needed.
  paused: true
  selector:
    matchLabels: {app: rancher}
  template:
    metadata:
      labels: {app: rancher}
    spec:
      containers:
        - {name: rancher, image: "docker.io/rancher/rancher:lab"}
---
# As with the real chart, this fails unless cert-manager's kinds are there.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: rancher
spec:
  ca: {secretName: tls-rancher}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: rancher
spec:
  {{- with .Values.ingress.ingressClassName }}
  ingressClassName: {{ . }}
  {{- end }}
  rules:
    - host: {{ required "hostname is required" .Values.hostname }}
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: rancher, port: {number: 80}}}}
{{- with .Values.bootstrapPassword }}
---
apiVersion: v1
kind: Secret
metadata:
  name: bootstrap-secret
data:
  bootstrapPassword: {{ b64enc . }}
{{- end }}
