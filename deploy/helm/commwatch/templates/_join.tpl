{{/*
What joining adds to a pod, for the admission policy and the plain patches alike.
Takes (list $ MODE), where MODE is node or sidecar. `mounts` go into each of the job's containers.
*/}}
{{- define "commwatch.additions" -}}
{{- $ := first . -}}
{{- $sidecar := eq (last .) "sidecar" -}}
mounts:
  - {name: commwatch-lib, mountPath: /commwatch/lib, readOnly: true}
  - {name: commwatch-lib, mountPath: /etc/ld.so.preload, subPath: ld.so.preload, readOnly: true}
  - {name: commwatch-rings, mountPath: /commwatch/rings{{ if $sidecar }}, subPath: rings{{ end }}}
initContainers:
  - name: commwatch-collectors
    {{- include "commwatch.image" $ | nindent 4 }}
    command: [commwatch-copy-collectors]
    env:
      - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
      - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
      - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
      - name: ALSO_PRELOAD
        valueFrom: {fieldRef: {fieldPath: "metadata.annotations['commwatch/preload']"}}
    resources: {{ toJson $.Values.join.initResources }}
    {{- include "commwatch.unprivileged" $ | nindent 4 }}
    volumeMounts:
      - {name: commwatch-lib, mountPath: /commwatch/lib}
      - {name: commwatch-pod, mountPath: /commwatch/pod}
      {{- if $sidecar }}
      - {name: commwatch-rings, mountPath: /commwatch/shared}
  # It has no probes, which would make the job's start or readiness depend on it.
  - name: commwatch-agent
    {{- include "commwatch.image" $ | nindent 4 }}
    restartPolicy: Always
    command: [commwatch-sidecar]
    args:
      - --node=$(NODE_NAME)
      - --sidecar
      - --http=off
      {{- include "commwatch.flags" $.Values.join.sidecarFlags | trim | nindent 6 }}
    env:
      - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
      - {name: COMMWATCH_RINGS, value: /commwatch/shared/rings}
      - {name: COMMWATCH_SPOOL, value: /commwatch/shared/spool}
      {{- include "commwatch.uplink" $ | nindent 6 }}
    resources: {{ toJson $.Values.join.sidecarResources }}
    {{- include "commwatch.unprivileged" $ | nindent 4 }}
    volumeMounts:
      - {name: commwatch-rings, mountPath: /commwatch/shared}
      - {name: commwatch-credentials, mountPath: /etc/commwatch, readOnly: true}
      {{- end }}
volumes:
  - {name: commwatch-lib, emptyDir: {}}
  - name: commwatch-pod
    downwardAPI:
      items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]
  {{- if $sidecar }}
  # In memory and without a size limit: either kind of limit on a volume can evict the pod.
  - {name: commwatch-rings, emptyDir: {medium: Memory}}
  - name: commwatch-credentials
    secret: {secretName: {{ include "commwatch.name" $ }}-sidecar, optional: true}
  {{- else }}
  - name: commwatch-rings
    hostPath: {path: {{ quote $.Values.agent.ringsPath }}, type: DirectoryOrCreate}
  {{- end }}
{{- end }}

{{/* A value as CEL, whose lists and maps may hold only one type: hence dyn(). */}}
{{- define "commwatch.cel" -}}
{{- $parts := list -}}
{{- if kindIs "map" . -}}
{{- range $key, $value := . -}}
{{- $parts = append $parts (printf "%s: dyn(%s)" (toJson $key) (include "commwatch.cel" $value)) -}}
{{- end -}}
{{- printf "{%s}" (join ", " $parts) -}}
{{- else if kindIs "slice" . -}}
{{- range . }}{{ $parts = append $parts (printf "dyn(%s)" (include "commwatch.cel" .)) }}{{ end -}}
{{- printf "[%s]" (join ", " $parts) -}}
{{- else -}}
{{- toJson . -}}
{{- end -}}
{{- end }}

{{/* The API version of the admission policy, or nothing if there is to be none. */}}
{{- define "commwatch.policyVersion" -}}
{{- $found := ternary "admissionregistration.k8s.io/v1" "" (eq (toString .Values.join.policy) "true") -}}
{{- range list "v1alpha1" "v1beta1" "v1" -}}
{{- $version := print "admissionregistration.k8s.io/" . -}}
{{- if $.Capabilities.APIVersions.Has (print $version "/MutatingAdmissionPolicy") }}{{ $found = $version }}{{ end -}}
{{- end -}}
{{- if .Values.join.policy }}{{ $found }}{{ end -}}
{{- end }}
