configs:
  cm:
    url: https://argocd.example.com
  params:
    server.insecure: false
  secret:
    argocdServerAdminPassword: ""
