{{- if .Values.serviceMonitor.enabled }}
{{- range $component := compact (list "aggregator" (ternary "agent" "" .Values.agent.enabled)) }}
{{- $agent := eq $component "agent" }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "commwatch.name" $ }}-{{ $component }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ merge (include "commwatch.labels" (list $ $component) | fromYaml) $.Values.serviceMonitor.labels | toJson }}
spec:
  selector:
    matchLabels:
      {{- include "commwatch.selector" (list $ $component) | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ $.Values.serviceMonitor.interval }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: commwatch-{{ $component }}}
        # A pod's address does not last.
        - action: replace
          targetLabel: instance
          sourceLabels: [{{ ternary "__meta_kubernetes_pod_node_name" "__meta_kubernetes_pod_name" $agent }}]
        {{- with $.Values.serviceMonitor.url }}
        - {action: replace, targetLabel: commwatch_url, replacement: {{ trimSuffix "/" . | quote }}}
        {{- end }}
      {{- if not $.Values.insecure }}
      scheme: https
      tlsConfig:
        serverName: {{ include (ternary "commwatch.agentHost" "commwatch.host" $agent) $ }}
        ca:
          secret:
            name: {{ include (ternary "commwatch.agentTlsSecret" "commwatch.tlsSecret" $agent) $ }}
            key: ca.crt
      authorization:
        credentials:
          name: {{ include "commwatch.tokenSecret" $ }}
          key: {{ ternary "agent-metrics" "read" $agent }}
      {{- end }}
{{- end }}
{{- end }}
