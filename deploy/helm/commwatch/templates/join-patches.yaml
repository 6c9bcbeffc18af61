# For clusters without the admission policy. No pod reads it.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "commwatch.metadata" (list $ "-join" "join") | nindent 2 }}
data:
  {{- range $mode := compact (list (ternary "node" "" .Values.agent.enabled) "sidecar") }}
  {{- $added := include "commwatch.additions" (list $ $mode) | fromYaml }}
  {{ $mode }}: |
    # A strategic merge patch for a Job, StatefulSet or the like. Name your own container below.
    spec:
      template:
        metadata:
          labels:
            commwatch/join: {{ ternary "true" "sidecar" (eq $mode "node") | quote }}
        spec:
          containers:
          - name: CONTAINER
            volumeMounts:
            {{- toYaml $added.mounts | nindent 12 }}
          {{- omit $added "mounts" | toYaml | nindent 10 }}
  {{- end }}
