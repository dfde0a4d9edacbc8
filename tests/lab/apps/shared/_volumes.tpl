{{/* Stands in for a provisioner. Takes: the name of a StorageClass. */}}
{{- define "lab.volumes" -}}
{{- $class := . }}
{{- range until 16 }}
---
# Nothing provisions, so the class has a stock of volumes for Kubernetes itself to bind. Each serves one claim.
apiVersion: v1
kind: PersistentVolume
metadata:
  name: {{ $class }}-{{ . }}
  annotations:
    # Provisioned volumes outlive their provisioner too.
    helm.sh/resource-policy: keep
spec:
  storageClassName: {{ $class }}
  capacity: {storage: 1Ti}
  accessModes: [ReadWriteOnce, ReadOnlyMany, ReadWriteMany]
  hostPath: {path: /var/lib/lab-volumes/{{ $class }}-{{ . }}, type: DirectoryOrCreate}
{{- end }}
{{- end }}
