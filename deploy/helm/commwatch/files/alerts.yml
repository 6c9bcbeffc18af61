# Alerts on commwatch's metrics. docs/prometheus.md explains them, and docs/runbook.md says what to do.
# They work under any `job` label. Links go to the target's label `commwatch_url`, or else to its address.
groups:
  - name: commwatch-incidents
    rules:
      # The least that an incident must cost before anybody is told. Change these three to taste.
      - record: commwatch:minimum:recoverable_ratio
        expr: vector(0.05)
      - record: commwatch:minimum:lost_device_seconds
        expr: vector(60)
      - record: commwatch:minimum:ranks_of_failed_job
        expr: vector(8)

      # A series for each culprit. An old capture that somebody imports is left out.
      - record: commwatch:incident:current
        expr: commwatch_incident_open and on (instance, incident) commwatch_incident_info{current="true"}

      - record: commwatch:incident:costly
        expr: |
          commwatch:incident:current
          unless on (instance, incident)
            commwatch_incident_lost_device_seconds < scalar(commwatch:minimum:lost_device_seconds)

      # Its value is the share of the step that is lost.
      - record: commwatch:incident:costly_ratio
        expr: |
          commwatch:incident:costly
          * on (instance, incident) group_left ()
            (commwatch_incident_recoverable_ratio >= scalar(commwatch:minimum:recoverable_ratio))

      - alert: CommwatchSlowRank
        expr: commwatch:incident:costly_ratio{kind="slow_rank"}
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: >-
            Rank {{ $labels.rank }}{{ with $labels.host }} on {{ . }}{{ end }}
            {{- with $labels.device }}, device {{ . }},{{ end }}
            costs {{ $labels.training_job }} {{ $value | humanizePercentage }} of its time
          description: &see For the evidence and the next step, run `commwatch incidents --id {{ $labels.incident }}`.
          incident_url: &incident >-
            {{ or $labels.commwatch_url (print "http://" $labels.instance) -}}
            /api/v1/incidents?job={{ urlquery $labels.training_job }}&id={{ $labels.incident }}
          runbook_url: '{{ or $labels.commwatch_url (print "http://" $labels.instance) }}/runbook/CommwatchSlowRank'

      - alert: CommwatchSlowHost
        expr: commwatch:incident:costly_ratio{kind="slow_host"}
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Host {{ $labels.host }} costs {{ $labels.training_job }} {{ $value | humanizePercentage }} of its time
          description: *see
          incident_url: *incident
          runbook_url: '{{ or $labels.commwatch_url (print "http://" $labels.instance) }}/runbook/CommwatchSlowHost'

      - alert: CommwatchSlowNetwork
        expr: commwatch:incident:costly_ratio{kind=~"slow_link|slow_transfer"}
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: >-
            Slow transfers{{ with $labels.host }} to or from {{ . }}{{ end }}
            cost {{ $labels.training_job }} {{ $value | humanizePercentage }} of its time
          description: *see
          incident_url: *incident
          runbook_url: '{{ or $labels.commwatch_url (print "http://" $labels.instance) }}/runbook/CommwatchSlowNetwork'

      - alert: CommwatchJobInefficient
        expr: commwatch:incident:costly_ratio{kind=~"stage_imbalance|data_imbalance|job_slowdown"}
        for: 15m
        labels: {severity: info}
        annotations:
          summary: >-
            {{ $labels.kind }} costs {{ $labels.training_job }} {{ $value | humanizePercentage }} of its time
          description: *see
          incident_url: *incident
          runbook_url: '{{ or $labels.commwatch_url (print "http://" $labels.instance) }}/runbook/CommwatchJobInefficient'

      # The aggregator has waited already, for as long as --hang-after says.
      - alert: CommwatchJobStopped
        expr: commwatch:incident:costly{kind=~"hang|mismatch|deadlock"}
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.training_job }} stands still in a {{ $labels.kind }}
            {{- with $labels.rank }}, because of rank {{ . }}{{ end }}{{ with $labels.host }} on {{ . }}{{ end }}
          description: *see
          incident_url: *incident
          runbook_url: '{{ or $labels.commwatch_url (print "http://" $labels.instance) }}/runbook/CommwatchJobStopped'

      - alert: CommwatchRankDied
        expr: |
          commwatch:incident:current{kind="dead_rank"}
          and on (instance, training_job) commwatch_job_ranks >= scalar(commwatch:minimum:ranks_of_failed_job)
        labels: {severity: warning}
        annotations:
          summary: Rank {{ $labels.rank }} of {{ $labels.training_job }} has died{{ with $labels.host }} on {{ . }}{{ end }}
          description: *see
          incident_url: *incident
          runbook_url: '{{ or $labels.commwatch_url (print "http://" $labels.instance) }}/runbook/CommwatchRankDied'

      # For machines that act on alerts. Time that is not known to be lost on the device may be the job's own doing.
      - alert: CommwatchNodeSuspect
        expr: |
          commwatch:incident:costly_ratio{kind=~"slow_rank|slow_host", host!=""} >= 0.1
          and on (instance, incident) commwatch_incident_info{confidence="high", side="device"}
        for: 15m
        labels: {severity: warning, action: cordon}
        annotations:
          summary: >-
            {{ $labels.host }} has been slow for 15 minutes, and costs
            {{ $labels.training_job }} {{ $value | humanizePercentage }} of its time
          description: *see
          incident_url: *incident
          runbook_url: '{{ or $labels.commwatch_url (print "http://" $labels.instance) }}/runbook/CommwatchNodeSuspect'

  - name: commwatch-agents
    rules:
      # From the aggregator's metrics, so these need no scrape of the agents.
      - alert: CommwatchAgentSilent
        expr: commwatch_host_trouble{state="silent"} unless on (instance) commwatch_ingest_accepting == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The agent on {{ $labels.host }} has fallen silent
          description: Its node is down or cut off, or the agent was killed. Jobs there are not watched.
          runbook_url: '{{ or $labels.commwatch_url (print "http://" $labels.instance) }}/runbook/CommwatchAgentSilent'

      - alert: CommwatchAgentLosingRecords
        expr: commwatch_host_trouble{state=~"dropping|unreadable"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The agent on {{ $labels.host }} is losing records ({{ $labels.state }})
          description: Jobs are unharmed, but answers about them have gaps. Run `commwatch doctor` on that node.
          runbook_url: '{{ or $labels.commwatch_url (print "http://" $labels.instance) }}/runbook/CommwatchAgentLosingRecords'

      # From the agents' own. The aggregator cannot miss one that has never reached it.
      - alert: CommwatchAgentCutOff
        expr: commwatch_agent_connected == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The agent at {{ $labels.instance }} cannot reach the aggregator
          description: Records wait on the node. Run `commwatch doctor` there.
          runbook_url: '{{ or $labels.commwatch_url (print "http://" $labels.instance) }}/runbook/CommwatchAgentCutOff'

      - alert: CommwatchAgentSpoolFilling
        expr: commwatch_agent_spool_bytes / commwatch_agent_spool_limit_bytes > 0.8
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The spool of the agent at {{ $labels.instance }} is {{ $value | humanizePercentage }} full
          description: When it is full, rings fill up and drop records.
          runbook_url: '{{ or $labels.commwatch_url (print "http://" $labels.instance) }}/runbook/CommwatchAgentSpoolFilling'

  - name: commwatch-aggregator
    rules:
      # A shard whose pod is gone is no target, so the others must miss it.
      # It has no link, since the aggregator itself serves the runbook.
      - alert: CommwatchAggregatorDown
        expr: |
          (up == 0 and on (job, instance) max_over_time(commwatch_build_info{program="commwatch-aggregator"}[1d]))
          or on (job) count by (job) (commwatch_shards) < max by (job) (commwatch_shards)
          or on () absent(commwatch_build_info{program="commwatch-aggregator"})
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: An aggregator{{ with $labels.instance }} at {{ . }}{{ end }} does not answer Prometheus
          description: >-
            No incident of its jobs can raise an alert. Agents spool meanwhile. Look at the target's error in
            Prometheus and at the aggregator's log, and run `commwatch doctor`.

      - alert: CommwatchIngestStopped
        expr: commwatch_ingest_accepting == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The aggregator at {{ $labels.instance }} takes in no records
          description: Its disk is full or failing. It still answers queries, and agents spool meanwhile.
          runbook_url: '{{ or $labels.commwatch_url (print "http://" $labels.instance) }}/runbook/CommwatchIngestStopped'

      - alert: CommwatchDiskFilling
        expr: commwatch_disk_free_bytes / commwatch_disk_size_bytes < 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The disk of the aggregator at {{ $labels.instance }} has {{ $value | humanizePercentage }} left
          description: Ingest stops when it is full. `commwatch storage` shows what the store holds.
          runbook_url: '{{ or $labels.commwatch_url (print "http://" $labels.instance) }}/runbook/CommwatchDiskFilling'

      - alert: CommwatchAnalysisBehind
        expr: commwatch_analysis_lag_seconds > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Analysis at {{ $labels.instance }} is {{ $value | humanizeDuration }} behind
          description: Nothing is lost, but incidents open late.
          runbook_url: '{{ or $labels.commwatch_url (print "http://" $labels.instance) }}/runbook/CommwatchAnalysisBehind'

      - alert: CommwatchMetricsIncomplete
        expr: commwatch_scrape_errors > 0 or commwatch_omitted{what=~"incidents|hosts"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The metrics of {{ $labels.instance }} leave out {{ or $labels.what "what it cannot read" }}
          description: Some trouble may raise no alert. `commwatch incidents` and `commwatch nodes` have no such bound.
          runbook_url: '{{ or $labels.commwatch_url (print "http://" $labels.instance) }}/runbook/CommwatchMetricsIncomplete'
