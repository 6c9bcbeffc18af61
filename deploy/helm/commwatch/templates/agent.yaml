{{- if .Values.agent.enabled }}
{{- $own := .Values.agent }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "commwatch.metadata" (list $ "-agent" "agent") | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "commwatch.selector" (list $ "agent") | nindent 6 }}
  updateStrategy:
    # No surge: one agent at a time can have a node's rings, and they wait for the next.
    rollingUpdate: {maxUnavailable: 25%}
  template:
    metadata:
      labels: {{ merge (include "commwatch.labels" (list $ "agent") | fromYaml) $own.podLabels | toJson }}
      annotations: {{ merge (dict "kubectl.kubernetes.io/default-container" "agent") $own.podAnnotations | toJson }}
    spec:
      {{- include "commwatch.podSpec" (list $ "agent") | nindent 6 }}
      hostPID: {{ $own.hostPID }}
      securityContext:
        fsGroup: {{ int .Values.user }}
      initContainers:
        # The kubelet makes host folders for root. After this the agent needs no privilege.
        - name: prepare
          {{- include "commwatch.image" . | nindent 10 }}
          command: [commwatch-prepare-node, "{{ int .Values.user }}", /rings, /spool]
          resources: {{ toJson .Values.join.initResources }}
          securityContext:
            runAsUser: 0
            runAsGroup: {{ int .Values.user }}
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL], add: [CHOWN, FOWNER]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: rings, mountPath: /rings}
            - {name: spool, mountPath: /spool}
      containers:
        - name: agent
          {{- include "commwatch.image" . | nindent 10 }}
          command: [commwatch-agent]
          args:
            - --node=$(NODE_NAME)
            - --http={{ include "commwatch.everywhere" . }}:7462
            {{- if not .Values.insecure }}
            - --http-tls-cert=/etc/commwatch/tls.crt
            - --http-tls-key=/etc/commwatch/tls.key
            - --http-access=/etc/commwatch/access
            {{- end }}
            {{- include "commwatch.flags" $own.flags | trim | nindent 12 }}
          # As variables, so that `commwatch doctor` finds them under `kubectl exec`.
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - {name: COMMWATCH_RINGS, value: /rings}
            - {name: COMMWATCH_SPOOL, value: /spool}
            {{- include "commwatch.uplink" . | nindent 12 }}
          ports:
            - {name: http, containerPort: 7462}
          {{- include "commwatch.probes" . | nindent 10 }}
          resources: {{ toJson $own.resources }}
          {{- include "commwatch.unprivileged" . | nindent 10 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: rings, mountPath: /rings}
            - {name: spool, mountPath: /spool}
            {{- if not .Values.insecure }}
            - {name: credentials, mountPath: /etc/commwatch, readOnly: true}
            {{- end }}
      volumes:
        - name: rings
          hostPath: {path: {{ quote $own.ringsPath }}, type: DirectoryOrCreate}
        - name: spool
          hostPath: {path: {{ quote $own.spoolPath }}, type: DirectoryOrCreate}
        {{- if not .Values.insecure }}
        # A node gets nothing that reads a job or passes for an aggregator.
        - name: credentials
          projected:
            defaultMode: 288 # 0440
            sources:
              - secret:
                  name: {{ include "commwatch.tlsSecret" . }}
                  items: [{key: ca.crt, path: ca.crt}]
              - secret:
                  name: {{ include "commwatch.agentTlsSecret" . }}
                  items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
              - secret:
                  name: {{ include "commwatch.tokenSecret" . }}
                  items: [{key: ingest, path: token}, {key: agent-metrics, path: agent-metrics}]
              - secret:
                  name: {{ include "commwatch.name" . }}-access
                  items: [{key: agent, path: access}]
        {{- end }}
{{- end }}
