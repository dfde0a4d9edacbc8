hostname: ""
replicas: 3
bootstrapPassword: ""
ingress:
  ingressClassName: ""
