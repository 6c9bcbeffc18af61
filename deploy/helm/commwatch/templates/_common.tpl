{{/* Short enough for the longest suffix, and for the label that a StatefulSet gives its pods. */}}
{{- define "commwatch.name" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-commwatch") (contains "commwatch" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | replace "." "-" | trunc 40 | trimAll "-" -}}
{{- end }}

{{/* Takes (list $ COMPONENT), as do the next two. */}}
{{- define "commwatch.selector" -}}
app.kubernetes.io/name: commwatch
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "commwatch.labels" -}}
{{- $ := first . -}}
{{ include "commwatch.selector" . }}
app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
{{- end }}

{{/* What the pods of the agents and of the aggregators have alike. */}}
{{- define "commwatch.podSpec" -}}
{{- $ := first . -}}
{{- $own := get $.Values (last .) -}}
serviceAccountName: {{ include "commwatch.name" $ }}
automountServiceAccountToken: false
enableServiceLinks: false
nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") $own.nodeSelector | toJson }}
{{- range $key := list "tolerations" "affinity" "priorityClassName" }}
{{- with get $own $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- with $.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Takes (list $ SUFFIX COMPONENT). */}}
{{- define "commwatch.metadata" -}}
{{- $ := first . -}}
name: {{ include "commwatch.name" $ }}{{ index . 1 }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "commwatch.labels" (list $ (last .)) | nindent 2 }}
{{- end }}

{{- define "commwatch.image" -}}
{{- with .Values.image -}}
image: {{ print .repository (ternary (print "@" .digest) (print ":" (.tag | default $.Chart.AppVersion)) (ne .digest "")) | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
{{- end }}

{{/* Meets the Pod Security level "restricted" whatever the pod around it says. */}}
{{- define "commwatch.unprivileged" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: {{ int .Values.user }}
  runAsGroup: {{ int .Values.user }}
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "commwatch.probes" -}}
{{- $scheme := ternary "HTTP" "HTTPS" .Values.insecure -}}
# After a crash a large store or spool can take minutes to open.
startupProbe:
  httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 900
livenessProbe:
  httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
  periodSeconds: 20
  timeoutSeconds: 10
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
  periodSeconds: 5
  timeoutSeconds: 5
{{- end }}

{{/* Items of `args`. Through JSON, since Helm would print a million as 1e+06. */}}
{{- define "commwatch.flags" -}}
{{- range $name, $value := . }}
- {{ print "--" $name "=" (ternary $value (toJson $value) (kindIs "string" $value)) | quote }}
{{- end }}
{{- end }}

{{- define "commwatch.everywhere" -}}
{{ ternary "[::]" "0.0.0.0" .Values.ipv6 }}
{{- end }}

{{/* Names end at "svc", so they hold under any cluster domain. */}}
{{- define "commwatch.host" -}}
{{ include "commwatch.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "commwatch.shardDomain" -}}
{{ include "commwatch.name" . }}-shards.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "commwatch.agentHost" -}}
{{ include "commwatch.name" . }}-agent.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "commwatch.tlsSecret" -}}
{{ .Values.tls.existingSecret | default (print (include "commwatch.name" .) "-tls") }}
{{- end }}

{{- define "commwatch.agentTlsSecret" -}}
{{ .Values.tls.existingAgentSecret | default (print (include "commwatch.name" .) "-agent-tls") }}
{{- end }}

{{- define "commwatch.tokenSecret" -}}
{{ .Values.auth.existingSecret | default (print (include "commwatch.name" .) "-tokens") }}
{{- end }}

{{/* Items of `env`, with which an agent reaches the aggregators. */}}
{{- define "commwatch.uplink" -}}
- {name: COMMWATCH_SERVER, value: "{{ include "commwatch.host" . }}:7460"}
{{- if .Values.insecure }}
- {name: COMMWATCH_INSECURE, value: "1"}
{{- else }}
- {name: COMMWATCH_TLS_CA, value: /etc/commwatch/ca.crt}
- {name: COMMWATCH_TOKEN_FILE, value: /etc/commwatch/token}
{{- end }}
{{- end }}
