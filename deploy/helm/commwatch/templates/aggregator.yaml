{{- $name := include "commwatch.name" . }}
{{- $shards := list }}
{{- range until (int .Values.replicas) }}
{{- $shards = append $shards (printf "%s-aggregator-%d.%s:7460" $name . (include "commwatch.shardDomain" $)) }}
{{- end }}
{{- $own := .Values.aggregator }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "commwatch.metadata" (list $ "-aggregator" "aggregator") | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  serviceName: {{ $name }}-shards
  # One shard that cannot start must not hold up the others.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "commwatch.selector" (list $ "aggregator") | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "commwatch.labels" (list $ "aggregator") | fromYaml) $own.podLabels | toJson }}
      annotations: {{ toJson $own.podAnnotations }}
    spec:
      {{- include "commwatch.podSpec" (list $ "aggregator") | nindent 6 }}
      securityContext:
        fsGroup: {{ int .Values.user }}
        fsGroupChangePolicy: OnRootMismatch
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "commwatch.selector" (list $ "aggregator") | nindent 14 }}
      containers:
        - name: aggregator
          {{- include "commwatch.image" . | nindent 10 }}
          command: [commwatch-aggregator]
          args:
            - --data=/var/lib/commwatch/store
            - --listen={{ include "commwatch.everywhere" . }}:7460
            - --http={{ include "commwatch.everywhere" . }}:7461
            {{- if .Values.insecure }}
            - --insecure
            {{- else }}
            - --tls-cert=/etc/commwatch/tls.crt
            - --tls-key=/etc/commwatch/tls.key
            - --access=/etc/commwatch/access
            {{- end }}
            {{- include "commwatch.flags" $own.flags | trim | nindent 12 }}
          env:
            - {name: COMMWATCH_SHARDS, value: {{ join "," $shards | quote }}}
            - name: COMMWATCH_SHARD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- if not .Values.insecure }}
            - {name: COMMWATCH_SHARD_TLS_CA, value: /etc/commwatch/ca.crt}
            - {name: COMMWATCH_SHARD_TLS_SERVER_NAME, value: {{ include "commwatch.host" . }}}
            - {name: COMMWATCH_SHARD_TOKEN_FILE, value: /etc/commwatch/admin}
            {{- end }}
            # The rest is for the CLI under `kubectl exec`.
            - {name: COMMWATCH_SERVER, value: "localhost:7460"}
            {{- if .Values.insecure }}
            - {name: COMMWATCH_INSECURE, value: "1"}
            {{- else }}
            - {name: COMMWATCH_TLS_CA, value: /etc/commwatch/ca.crt}
            - {name: COMMWATCH_TLS_SERVER_NAME, value: {{ include "commwatch.host" . }}}
            - {name: COMMWATCH_TOKEN_FILE, value: /etc/commwatch/admin}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 7460}
            - {name: http, containerPort: 7461}
          {{- include "commwatch.probes" . | nindent 10 }}
          resources: {{ toJson $own.resources }}
          {{- include "commwatch.unprivileged" . | nindent 10 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: data, mountPath: /var/lib/commwatch}
            - {name: scratch, mountPath: /tmp}
            {{- if not .Values.insecure }}
            - {name: credentials, mountPath: /etc/commwatch, readOnly: true}
            {{- end }}
      volumes:
        - {name: scratch, emptyDir: {}}
        {{- if not .Values.insecure }}
        - name: credentials
          projected:
            defaultMode: 288 # 0440
            sources:
              - secret: {name: {{ include "commwatch.tlsSecret" . }}}
              - secret:
                  name: {{ include "commwatch.tokenSecret" . }}
                  items:
                    - {key: ingest, path: ingest}
                    - {key: read, path: read}
                    - {key: admin, path: admin}
              - secret:
                  name: {{ $name }}-access
                  items: [{key: aggregator, path: access}]
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $own.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $own.storage.size }}}
