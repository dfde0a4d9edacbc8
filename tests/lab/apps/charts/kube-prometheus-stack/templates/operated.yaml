{{- /* The real chart declares these two as custom resources, and its operator makes the StatefulSets. */}}
{{- $stack := include "lab.fullname" (dict "root" . "chart" .Chart.Name) | trunc 26 | trimSuffix "-" }}
{{- range list
  (dict "app" "prometheus" "port" 9090 "storage" .Values.prometheus.prometheusSpec.storageSpec)
  (dict "app" "alertmanager" "port" 9093 "storage" .Values.alertmanager.alertmanagerSpec.storage)
}}
{{- if (get $.Values .app).enabled }}
{{- $web := merge (dict
  "name" (print $stack "-" .app)
  "image" (print "quay.io/prometheus/" .app)
  "ports" (dict "http-web" .port)
) . }}
{{- $_ := set $web "root" $ }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .app }}-{{ $web.name }}
spec:
  serviceName: {{ .app }}-operated
  {{- include "lab.web.pods" $web | nindent 2 }}
  {{- with .storage.volumeClaimTemplate }}
  volumeClaimTemplates:
    - metadata: {name: {{ $web.app }}-{{ $web.name }}-db}
      spec: {{ toJson .spec }}
  {{- end }}
---
{{ include "lab.web.service" $web }}
{{- end }}
{{- end }}
