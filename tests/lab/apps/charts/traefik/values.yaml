deployment:
  replicas: 1
service:
  spec:
    type: LoadBalancer
ports:
  web:
    nodePort: null
  websecure:
    nodePort: null
ingressClass:
  name: ""
  isDefaultClass: true
topologySpreadConstraints: []
