grafana:
  adminPassword: null
  deploymentStrategy:
    type: RollingUpdate
  persistence:
    enabled: false
    size: 10Gi
prometheus:
  prometheusSpec:
    storageSpec: {}
alertmanager:
  alertmanagerSpec:
    storage: {}
