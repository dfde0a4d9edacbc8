{{- /* As in the real chart, these are templates. They know only the fields that a layer 2 pool needs. */}}
{{- range list
  (dict "kind" "IPAddressPool" "field" "addresses")
  (dict "kind" "L2Advertisement" "field" "ipAddressPools")
}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ lower .kind }}s.metallb.io
spec:
  group: metallb.io
  scope: Namespaced
  names: {kind: {{ .kind }}, plural: {{ lower .kind }}s}
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                {{ .field }}: {type: array, items: {type: string}}
{{- end }}
