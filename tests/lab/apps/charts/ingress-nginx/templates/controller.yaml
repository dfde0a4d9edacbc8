{{- $name := include "lab.fullname" (dict "root" . "chart" "ingress-nginx") }}
{{- with .Values.controller }}
{{ include "lab.ingress.controller" (dict
  "root" $
  "name" (print $name "-controller")
  "labels" (dict "app.kubernetes.io/name" "ingress-nginx" "app.kubernetes.io/component" "controller")
  "replicas" .replicaCount
  "spread" .topologySpreadConstraints
  "args" (list (print "--providers.kubernetesIngressNGINX.ingressClass=" .ingressClass))
  "type" .service.type
  "address" .service.loadBalancerIP
  "http" .service.nodePorts.http
  "https" .service.nodePorts.https
) }}
---
{{ include "lab.ingress.class" (dict
  "name" .ingressClassResource.name
  "controller" "k8s.io/ingress-nginx"
  "default" .ingressClassResource.default
) }}
{{- end }}
