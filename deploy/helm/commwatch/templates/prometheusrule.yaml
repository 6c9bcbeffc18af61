{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "commwatch.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge (include "commwatch.labels" (list $ "alerts") | fromYaml) .Values.prometheusRule.labels | toJson }}
spec:
  {{- .Files.Get "files/alerts.yml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
