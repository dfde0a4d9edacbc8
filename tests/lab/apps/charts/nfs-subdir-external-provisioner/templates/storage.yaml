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
{{ include "lab.volumes" $class.name }}
