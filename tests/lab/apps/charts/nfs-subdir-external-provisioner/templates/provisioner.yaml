{{- $_ := required "nfs.server is required: the real chart's Deployment is invalid without it" .Values.nfs.server }}
# This pod only stands where the provisioner would. The lab's kernel cannot mount NFS.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "lab.fullname" (dict "root" . "chart" .Chart.Name) }}
  annotations:
    export: {{ printf "%s:%s" .Values.nfs.server .Values.nfs.path | quote }}
spec:
  {{- include "lab.web.pods" (dict
    "root" .
    "app" .Chart.Name
    "image" "registry.k8s.io/sig-storage/nfs-subdir-external-provisioner"
    "port" 8080
  ) | nindent 2 }}
