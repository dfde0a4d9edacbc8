{{- $name := include "lab.fullname" (dict "root" . "chart" .Chart.Name) }}
{{- $labels := include "lab.labels" (dict "root" . "app" .Chart.Name) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-controller
spec:
  selector:
    matchLabels: {{ $labels }}
  template:
    metadata:
      labels: {{ $labels }}
    spec:
      serviceAccountName: {{ $name }}
      hostNetwork: true
      containers:
        - name: controller
          image: quay.io/metallb/controller:lab
          securityContext:
            capabilities: {add: [NET_ADMIN]}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
rules:
  - apiGroups: [""]
    resources: [services, services/status]
    verbs: [list, patch]
  - apiGroups: [metallb.io]
    resources: [ipaddresspools, l2advertisements]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}
