{{- /* In one file, since they share random values. What the cluster has already is kept. */}}
{{- if not .Values.insecure }}
{{- $name := include "commwatch.name" . }}
{{- $space := .Release.Namespace }}
{{- $tlsData := (lookup "v1" "Secret" $space (include "commwatch.tlsSecret" .)).data | default dict }}
{{- $tokens := (lookup "v1" "Secret" $space (include "commwatch.tokenSecret" .)).data | default dict }}

{{- $certificates := dict }}
{{- if not .Values.tls.existingSecret }}
{{- $names := list (include "commwatch.host" .) (print "*." (include "commwatch.shardDomain" .)) (print $name "." $space) $name "localhost" }}
{{- $_ := set $certificates "-tls" (concat $names .Values.tls.extraNames) }}
{{- end }}
{{- if and .Values.agent.enabled (not .Values.tls.existingAgentSecret) }}
{{- $_ := set $certificates "-agent-tls" (list (include "commwatch.agentHost" .)) }}
{{- end }}

{{- if $certificates }}
{{- $kept := (lookup "v1" "Secret" $space (print $name "-ca")).data }}
{{- $ca := "" }}
{{- if $kept }}
{{- $ca = buildCustomCert (get $kept "tls.crt") (get $kept "tls.key") }}
{{- else }}
{{- $ca = genCA (print $name "-ca") 7300 }}
{{- end }}
---
# No pod mounts it. It signs for new names, so that clients can go on trusting what they have.
apiVersion: v1
kind: Secret
metadata:
  {{- include "commwatch.metadata" (list $ "-ca" "credentials") | nindent 2 }}
type: kubernetes.io/tls
data:
  tls.crt: {{ b64enc $ca.Cert }}
  tls.key: {{ b64enc $ca.Key }}

{{- range $suffix, $names := $certificates }}
{{- $old := lookup "v1" "Secret" $space (print $name $suffix) }}
{{- $data := $old.data | default dict }}
{{- $oldNames := dig "metadata" "annotations" "commwatch/names" "" $old }}
{{- if or (ne $oldNames (join "," $names)) (ne (get $data "ca.crt") (b64enc $ca.Cert)) }}
{{- $signed := genSignedCert (print $name $suffix) (list "127.0.0.1") $names 3650 $ca }}
{{- $data = dict "tls.crt" (b64enc $signed.Cert) "tls.key" (b64enc $signed.Key) "ca.crt" (b64enc $ca.Cert) }}
{{- end }}
{{- if eq $suffix "-tls" }}{{ $tlsData = $data }}{{ end }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "commwatch.metadata" (list $ $suffix "credentials") | nindent 2 }}
  annotations:
    commwatch/names: {{ join "," $names | quote }}
type: kubernetes.io/tls
data: {{ toJson $data }}
{{- end }}
{{- end }}

{{- range list "ingest" "read" "admin" "agent-metrics" }}
{{- if get $tokens . }}
{{- else if not $.Values.auth.existingSecret }}
{{- $_ := set $tokens . (randAlphaNum 43 | b64enc) }}
{{- else if $tokens }}
{{- fail (printf "auth.existingSecret: the Secret %s has no key %s" $.Values.auth.existingSecret .) }}
{{- end }}
{{- end }}
{{- if not .Values.auth.existingSecret }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "commwatch.metadata" (list $ "-tokens" "credentials") | nindent 2 }}
data: {{ toJson $tokens }}
{{- end }}

{{- $access := list "token agents ingest file:ingest" "token reader read file:read" "token admin ingest,read,admin file:admin" }}
{{- range .Values.join.sidecarNamespaces }}
{{- if not (and (get $tlsData "ca.crt") $tokens) }}
{{- fail "join.sidecarNamespaces needs to read the existing Secrets, and found no ca.crt or no tokens. Create them first, or give each namespace its Secret yourself: see docs/kubernetes.md." }}
{{- end }}
{{- /* Derived, so it lasts as long as the agents' token and does not reveal it. */}}
{{- $token := print . ":" (get $tokens "ingest") | sha256sum }}
{{- $access = append $access (printf "token sidecars-%s ingest sha256:%s" . (sha256sum $token)) }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-sidecar
  namespace: {{ quote . }}
  labels:
    {{- include "commwatch.labels" (list $ "credentials") | nindent 4 }}
data:
  ca.crt: {{ get $tlsData "ca.crt" }}
  token: {{ b64enc $token }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "commwatch.metadata" (list $ "-access" "credentials") | nindent 2 }}
data:
  aggregator: {{ print (concat $access .Values.auth.extraAccess | join "\n") "\n" | b64enc }}
  agent: {{ b64enc "token prometheus read file:agent-metrics\n" }}
{{- end }}
