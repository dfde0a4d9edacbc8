{{/*
An ingress controller that is the real Traefik.
Takes: root, name, labels, replicas, spread, args (the provider's), type, address, http and https (NodePorts).
*/}}
{{- define "lab.ingress.controller" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .name }}
spec:
  replicas: {{ .replicas }}
  selector:
    matchLabels: {{ toJson .labels }}
  template:
    metadata:
      labels: {{ toJson .labels }}
    spec:
      serviceAccountName: {{ .name }}
      topologySpreadConstraints: {{ toJson .spread }}
      containers:
        - name: controller
          image: docker.io/library/traefik:lab
          args:
            - --global.checkNewVersion=false
            - --log.level=INFO
            - --ping
            - --entryPoints.traefik.address=:8080
            - --entryPoints.web.address=:8000
            - --entryPoints.websecure.address=:8443
            - --entryPoints.websecure.http.tls
            {{- range list "traefik" "web" "websecure" }}
            - --entryPoints.{{ . }}.transport.lifeCycle.graceTimeOut=100ms
            {{- end }}
            {{- toYaml .args | nindent 12 }}
          startupProbe:
            httpGet: {path: /ping, port: 8080}
            periodSeconds: 1
            failureThreshold: 120
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .name }}
spec:
  type: {{ .type }}
  {{- with .address }}
  loadBalancerIP: {{ . }}
  {{- end }}
  selector: {{ toJson .labels }}
  ports:
    - {name: http, port: 80, targetPort: 8000{{ with .http }}, nodePort: {{ . }}{{ end }}}
    - {name: https, port: 443, targetPort: 8443{{ with .https }}, nodePort: {{ . }}{{ end }}}
---
{{ include "lab.ingress.rbac" . }}
{{- end }}

{{/* What Traefik's Ingress providers watch. Takes: root, name. */}}
{{- define "lab.ingress.rbac" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .name }}
rules:
  - apiGroups: [""]
    resources: [configmaps, namespaces, nodes, secrets, services]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingressclasses, ingresses]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ .name }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .name }}, namespace: {{ .root.Release.Namespace }}}
{{- end }}

{{/* Takes: name, controller, default. */}}
{{- define "lab.ingress.class" -}}
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: {{ .name }}
  annotations:
    ingressclass.kubernetes.io/is-default-class: {{ .default | quote }}
spec:
  controller: {{ .controller }}
{{- end }}
