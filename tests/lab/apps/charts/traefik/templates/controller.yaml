{{- $name := include "lab.fullname" (dict "root" . "chart" "traefik") }}
{{- with .Values }}
{{ include "lab.ingress.controller" (dict
  "root" $
  "name" $name
  "labels" (dict "app.kubernetes.io/name" "traefik")
  "replicas" .deployment.replicas
  "spread" .topologySpreadConstraints
  "args" (list "--providers.kubernetesIngress.allowEmptyServices")
  "type" .service.spec.type
  "address" .service.spec.loadBalancerIP
  "http" .ports.web.nodePort
  "https" .ports.websecure.nodePort
) }}
---
{{ include "lab.ingress.class" (dict
  "name" (.ingressClass.name | default $name)
  "controller" "traefik.io/ingress-controller"
  "default" .ingressClass.isDefaultClass
) }}
{{- end }}
