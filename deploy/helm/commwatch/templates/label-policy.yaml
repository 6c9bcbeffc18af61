{{- with $version := include "commwatch.policyVersion" . }}
{{- $name := print (include "commwatch.name" $) "-labels." $.Release.Namespace }}
# Hands a job's commwatch labels down to its pods, unless they have their own.
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "commwatch.labels" (list $ "join") | nindent 4 }}
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE]}
      - apiGroups: [kubeflow.org]
        apiVersions: ["*"]
        resources: [pytorchjobs, mpijobs]
        operations: [CREATE]
    objectSelector:
      matchExpressions: [{key: commwatch/join, operator: Exists}]
  variables:
    # The pod templates, by their path.
    - name: templates
      expression: >-
        {{- range list "pytorchReplicaSpecs" "mpiReplicaSpecs" }}
        has(object.spec.{{ . }}) ? object.spec.{{ . }}.transformMapEntry(kind, replicas,
          {"/spec/{{ . }}/" + kind + "/template": replicas.template}) :
        {{- end }}
        {"/spec/template": object.spec.template}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          variables.templates.filter(at, !has(variables.templates[at].metadata)).map(at,
            JSONPatch{op: "add", path: at + "/metadata", value: {}}) +
          variables.templates.filter(at, !variables.templates[at].?metadata.?labels.hasValue()).map(at,
            JSONPatch{op: "add", path: at + "/metadata/labels", value: {}})
          {{- range list "join" "job" }} +
          variables.templates.filter(at, "commwatch/{{ . }}" in object.metadata.labels &&
            !("commwatch/{{ . }}" in variables.templates[at].?metadata.?labels.orValue({}))).map(at,
            JSONPatch{op: "add", path: at + "/metadata/labels/commwatch~1{{ . }}",
              value: object.metadata.labels["commwatch/{{ . }}"]})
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
