{{- with $version := include "commwatch.policyVersion" . }}
{{- $name := print (include "commwatch.name" $) "." $.Release.Namespace }}
{{- $additions := dict }}
{{- range list "node" "sidecar" }}
{{- $_ := set $additions . (include "commwatch.additions" (list $ .) | fromYaml) }}
{{- end }}
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "commwatch.labels" (list $ "join") | nindent 4 }}
spec:
  # A fault here leaves a pod unwatched, never refused.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    objectSelector:
      matchExpressions: [{key: commwatch/join, operator: In, values: ["true", sidecar]}]
  matchConditions:
    - name: not-joined-yet
      expression: >-
        !object.spec.?volumes.orValue([]).exists(v, v.name.startsWith("commwatch-")) &&
        !(object.spec.?initContainers.orValue([]) + object.spec.containers).exists(c,
          c.name in ["commwatch-collectors", "commwatch-agent"])
    - name: linux
      expression: object.spec.?os.?name.orValue("linux") == "linux"
  variables:
    - name: sidecar
      expression: >-
        {{ not $.Values.agent.enabled }} ||
        object.metadata.labels["commwatch/join"] == "sidecar" ||
        request.namespace in {{ toJson $.Values.join.sidecarNamespaces }} ||
        !object.spec.?hostUsers.orValue(true) ||
        (has(namespaceObject.metadata.labels) &&
          "pod-security.kubernetes.io/enforce" in namespaceObject.metadata.labels &&
          namespaceObject.metadata.labels["pod-security.kubernetes.io/enforce"] != "privileged")
    {{- range list "mounts" "initContainers" "volumes" }}
    - name: {{ . }}
      expression: >-
        variables.sidecar
        ? {{ include "commwatch.cel" (get $additions.sidecar .) }}
        : {{ include "commwatch.cel" (get $additions.node .) }}
    {{- end }}
    # Two mounts on one path would make the pod invalid, so such a container is passed over.
    - name: containers
      expression: >-
        object.spec.containers.transformList(i, c,
          !c.?volumeMounts.orValue([]).exists(m,
            m.mountPath in ["/etc", "/etc/", "/etc/ld.so.preload"] ||
            (m.mountPath + "/").startsWith("/commwatch/")), i)
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          {{- range list "initContainers" "volumes" }}
          (has(object.spec.{{ . }}) ? [] : [JSONPatch{op: "add", path: "/spec/{{ . }}", value: []}]) +
          variables.{{ . }}.map(item, JSONPatch{op: "add", path: "/spec/{{ . }}/-", value: item}) +
          {{- end }}
          variables.containers.filter(i, !has(object.spec.containers[i].volumeMounts)).map(i,
            JSONPatch{op: "add", path: "/spec/containers/" + string(i) + "/volumeMounts", value: []})
          {{- range until (len $additions.node.mounts) }} +
          variables.containers.map(i, JSONPatch{op: "add", value: variables.mounts[{{ . }}],
            path: "/spec/containers/" + string(i) + "/volumeMounts/-"})
          {{- end }}
---
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "commwatch.labels" (list $ "join") | nindent 4 }}
spec:
  policyName: {{ $name }}
{{- end }}
