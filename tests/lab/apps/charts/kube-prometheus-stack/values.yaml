grafana:
  enabled: true
  adminPassword: null
  deploymentStrategy:
    type: RollingUpdate
  persistence:
    enabled: false
    size: 10Gi
prometheus:
  enabled: true
  prometheusSpec:
    storageSpec: {}
alertmanager:
  enabled: true
  alertmanagerSpec:
    storage: {}
