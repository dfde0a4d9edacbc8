{{- $class := .Values.storageClass }}
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: {{ $class.name }}
  annotations:
    storageclass.kubernetes.io/is-default-class: {{ $class.defaultClass | quote }}
provisioner: cluster.local/{{ include "lab.fullname" (dict "root" . "chart" .Chart.Name) }}
parameters:
  archiveOnDelete: {{ $class.archiveOnDelete | quote }}
{{- range until 16 }}
---
# Nothing provisions, so the class has a stock of volumes for Kubernetes itself to bind. Each serves one claim.
apiVersion: v1
kind: PersistentVolume
metadata:
  name: {{ $class.name }}-{{ . }}
  annotations:
    # Provisioned volumes outlive their provisioner too.
    helm.sh/resource-policy: keep
spec:
  storageClassName: {{ $class.name }}
  capacity: {storage: 1Ti}
  accessModes: [ReadWriteOnce, ReadOnlyMany, ReadWriteMany]
  hostPath: {path: /var/lib/lab-volumes/{{ $class.name }}-{{ . }}, type: DirectoryOrCreate}
{{- end }}
