{{- if .Values.alerts.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: yuba
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson .Values.alerts.labels }}
spec:
{{ .Files.Get "files/alerts.yaml" }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: yuba-operator
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson .Values.alerts.labels }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: yuba-operator}
  endpoints:
    # The label namespace is that of the Stack, not of the controller.
    - {port: metrics, honorLabels: true}
{{- end }}
