controller:
  replicaCount: 1
  service:
    type: LoadBalancer
    nodePorts:
      http: ""
      https: ""
  ingressClass: nginx
  ingressClassResource:
    name: nginx
    default: false
  topologySpreadConstraints: []
