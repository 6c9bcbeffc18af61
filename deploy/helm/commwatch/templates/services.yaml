# Reaches any aggregator, which tells a client of the others.
apiVersion: v1
kind: Service
metadata:
  {{- include "commwatch.metadata" (list $ "" "entry") | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "commwatch.selector" (list $ "aggregator") | nindent 4 }}
  ports:
    - {name: grpc, port: 7460, targetPort: grpc}
    - {name: http, port: 7461, targetPort: http}
---
# Gives each aggregator a name, from its start, so that no resolver remembers it as missing.
apiVersion: v1
kind: Service
metadata:
  {{- include "commwatch.metadata" (list $ "-shards" "aggregator") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "commwatch.selector" (list $ "aggregator") | nindent 4 }}
  ports:
    - {name: grpc, port: 7460, targetPort: grpc}
    - {name: http, port: 7461, targetPort: http}
{{- if .Values.agent.enabled }}
---
# Lists the agents for Prometheus.
apiVersion: v1
kind: Service
metadata:
  {{- include "commwatch.metadata" (list $ "-agent" "agent") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "commwatch.selector" (list $ "agent") | nindent 4 }}
  ports:
    - {name: http, port: 7462, targetPort: http}
{{- end }}
