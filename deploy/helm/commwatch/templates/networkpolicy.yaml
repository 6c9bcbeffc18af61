{{- if .Values.networkPolicy.enabled }}
{{- $rules := .Values.networkPolicy }}
{{- range $component := compact (list "aggregator" (ternary "agent" "" .Values.agent.enabled)) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "commwatch.metadata" (list $ (print "-" $component) $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "commwatch.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  # An empty `from` would admit everyone, so such a rule is left out.
  ingress:
    {{- if eq $component "aggregator" }}
    - ports: [{port: 7460}]
      from:
        - podSelector:
            matchLabels:
              {{- include "commwatch.selector" (list $ "agent") | nindent 14 }}
        - podSelector:
            matchLabels:
              {{- include "commwatch.selector" (list $ "aggregator") | nindent 14 }}
        - namespaceSelector: {}
          podSelector:
            matchExpressions: [{key: commwatch/join, operator: Exists}]
    {{- with $rules.clients }}
    - ports: [{port: 7460}, {port: 7461}]
      from: {{ toJson . }}
    {{- end }}
    {{- end }}
    {{- with $rules.monitors }}
    - ports: [{port: {{ ternary 7461 7462 (eq $component "aggregator") }}}]
      from: {{ toJson . }}
    {{- end }}
  egress:
    # To any address, since the resolver may be a cache on the node.
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - ports: [{port: 7460}]
      to:
        - podSelector:
            matchLabels:
              {{- include "commwatch.selector" (list $ "aggregator") | nindent 14 }}
{{- end }}
{{- end }}
