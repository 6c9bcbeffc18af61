# For `promtool test rules`, which test_prometheus.py runs.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a slow rank alerts after a minute, with its place, its cost and its links
    interval: 1m
    input_series:
      - series: commwatch_incident_open{instance="m:7461",training_job="a/b c",incident="1f",kind="slow_rank",host="n2",rank="6",device="2"}
        values: 1x5 stale
      # A revised confidence does not make a new alert.
      - series: commwatch_incident_info{instance="m:7461",incident="1f",current="true",confidence="medium"}
        values: 1 stale
      - series: commwatch_incident_info{instance="m:7461",incident="1f",current="true",confidence="high"}
        values: _ 1x4 stale
      - series: commwatch_incident_recoverable_ratio{instance="m:7461",incident="1f"}
        values: 0.25x5 stale
      - series: commwatch_incident_lost_device_seconds{instance="m:7461",incident="1f"}
        values: 100+100x5 stale
    alert_rule_test:
      - {eval_time: 0m, alertname: CommwatchSlowRank}
      - eval_time: 1m
        alertname: CommwatchSlowRank
        exp_alerts:
          - exp_labels:
              {severity: warning, instance: "m:7461", training_job: a/b c, incident: 1f, kind: slow_rank, host: n2, rank: 6, device: 2}
            exp_annotations:
              summary: Rank 6 on n2, device 2, costs a/b c 25% of its time
              description: For the evidence and the next step, run `commwatch incidents --id 1f`.
              incident_url: http://m:7461/api/v1/incidents?job=a%2Fb+c&id=1f
              runbook_url: http://m:7461/runbook/CommwatchSlowRank
      - {eval_time: 6m, alertname: CommwatchSlowRank}

  - name: what is cheap, brief or long past tells nobody
    interval: 1m
    input_series:
      - {series: 'commwatch_incident_open{incident="cheap",kind="slow_rank"}', values: 1x20}
      - {series: 'commwatch_incident_info{incident="cheap",current="true"}', values: 1x20}
      - {series: 'commwatch_incident_recoverable_ratio{incident="cheap"}', values: 0.049x20}
      - {series: 'commwatch_incident_lost_device_seconds{incident="cheap"}', values: 9000x20}
      - {series: 'commwatch_incident_open{incident="brief",kind="slow_rank"}', values: 1x20}
      - {series: 'commwatch_incident_info{incident="brief",current="true"}', values: 1x20}
      - {series: 'commwatch_incident_recoverable_ratio{incident="brief"}', values: 0.5x20}
      - {series: 'commwatch_incident_lost_device_seconds{incident="brief"}', values: 59x20}
      - {series: 'commwatch_incident_open{incident="past",kind="hang"}', values: 1x20}
      - {series: 'commwatch_incident_info{incident="past",current="false"}', values: 1x20}
      - {series: 'commwatch_incident_lost_device_seconds{incident="past"}', values: 9000x20}
      - {series: 'commwatch_incident_open{incident="small",kind="dead_rank",training_job="toy"}', values: 1x20}
      - {series: 'commwatch_incident_info{incident="small",current="true"}', values: 1x20}
      - {series: 'commwatch_job_ranks{training_job="toy"}', values: 7x20}
    promql_expr_test:
      - {eval_time: 20m, expr: 'ALERTS{incident!=""}'}

  - name: each kind has its alert, and only sure and lasting hardware trouble asks for a cordon
    interval: 1m
    input_series:
      - {series: 'commwatch_incident_open{incident="card",kind="slow_rank",host="h"}', values: 1x20}
      - {series: 'commwatch_incident_info{incident="card",current="true",confidence="high",side="device"}', values: 1x20}
      - {series: 'commwatch_incident_recoverable_ratio{incident="card"}', values: 0.2x20}
      - {series: 'commwatch_incident_open{incident="loader",kind="slow_rank",host="h"}', values: 1x20}
      - {series: 'commwatch_incident_info{incident="loader",current="true",confidence="high",side="host"}', values: 1x20}
      - {series: 'commwatch_incident_recoverable_ratio{incident="loader"}', values: 0.2x20}
      # Without records of the device, a rank that has more work looks the same as a slow card.
      - {series: 'commwatch_incident_open{incident="unplaced",kind="slow_rank",host="h"}', values: 1x20}
      - {series: 'commwatch_incident_info{incident="unplaced",current="true",confidence="high"}', values: 1x20}
      - {series: 'commwatch_incident_recoverable_ratio{incident="unplaced"}', values: 0.2x20}
      - {series: 'commwatch_incident_open{incident="unsure",kind="slow_host",host="h"}', values: 1x20}
      - {series: 'commwatch_incident_info{incident="unsure",current="true",confidence="medium",side="device"}', values: 1x20}
      - {series: 'commwatch_incident_recoverable_ratio{incident="unsure"}', values: 0.2x20}
      - {series: 'commwatch_incident_open{incident="link",kind="slow_link",host="h"}', values: 1x20}
      - {series: 'commwatch_incident_info{incident="link",current="true",confidence="high"}', values: 1x20}
      - {series: 'commwatch_incident_recoverable_ratio{incident="link"}', values: 0.2x20}
      - {series: 'commwatch_incident_open{incident="stage",kind="stage_imbalance"}', values: 1x20}
      - {series: 'commwatch_incident_info{incident="stage",current="true",confidence="high"}', values: 1x20}
      - {series: 'commwatch_incident_recoverable_ratio{incident="stage"}', values: 0.2x20}
      - {series: 'commwatch_incident_open{incident="stop",kind="deadlock"}', values: 1x20}
      - {series: 'commwatch_incident_info{incident="stop",current="true"}', values: 1x20}
      - {series: 'commwatch_incident_open{incident="death",kind="dead_rank",training_job="big"}', values: 1x20}
      - {series: 'commwatch_incident_info{incident="death",current="true"}', values: 1x20}
      - {series: 'commwatch_job_ranks{training_job="big"}', values: 8x20}
    promql_expr_test:
      - {eval_time: 14m, expr: 'ALERTS{alertstate="firing",action="cordon"}'}
      - eval_time: 15m
        expr: count by (alertname, incident) (ALERTS{alertstate="firing",incident!=""})
        exp_samples:
          - {labels: '{alertname="CommwatchSlowRank",incident="card"}', value: 1}
          - {labels: '{alertname="CommwatchNodeSuspect",incident="card"}', value: 1}
          - {labels: '{alertname="CommwatchSlowRank",incident="loader"}', value: 1}
          - {labels: '{alertname="CommwatchSlowRank",incident="unplaced"}', value: 1}
          - {labels: '{alertname="CommwatchSlowHost",incident="unsure"}', value: 1}
          - {labels: '{alertname="CommwatchSlowNetwork",incident="link"}', value: 1}
          - {labels: '{alertname="CommwatchJobInefficient",incident="stage"}', value: 1}
          - {labels: '{alertname="CommwatchJobStopped",incident="stop"}', value: 1}
          - {labels: '{alertname="CommwatchRankDied",incident="death"}', value: 1}

  - name: a silent agent alerts, unless it is the aggregator that does not listen
    interval: 1m
    input_series:
      - {series: 'commwatch_host_trouble{instance="a",commwatch_url="https://cw",host="n1",state="silent"}', values: 1x5}
      - {series: 'commwatch_ingest_accepting{instance="a"}', values: 1x5}
      - {series: 'commwatch_host_trouble{instance="b",host="n2",state="silent"}', values: 1x5}
      - {series: 'commwatch_ingest_accepting{instance="b"}', values: 0x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: CommwatchAgentSilent}
      - eval_time: 2m
        alertname: CommwatchAgentSilent
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, commwatch_url: "https://cw", host: n1, state: silent}
            exp_annotations:
              summary: The agent on n1 has fallen silent
              description: Its node is down or cut off, or the agent was killed. Jobs there are not watched.
              runbook_url: https://cw/runbook/CommwatchAgentSilent

  - name: trouble with the daemons
    interval: 1m
    input_series:
      - {series: 'up{job="x",instance="down"}', values: 1 0x20}
      - {series: 'commwatch_build_info{job="x",instance="down",program="commwatch-aggregator"}', values: 1 stale}
      - {series: 'up{job="y",instance="foreign"}', values: 0x20}
      - {series: 'commwatch_build_info{job="x",instance="ill",program="commwatch-aggregator"}', values: 1x20}
      - {series: 'commwatch_ingest_accepting{instance="ill"}', values: 0x20}
      - {series: 'commwatch_disk_free_bytes{instance="ill"}', values: 9x20}
      - {series: 'commwatch_disk_size_bytes{instance="ill"}', values: 100x20}
      - {series: 'commwatch_analysis_lag_seconds{instance="ill"}', values: 61x20}
      - {series: 'commwatch_omitted{instance="ill",what="incidents"}', values: 3x20}
      - {series: 'commwatch_scrape_errors{instance="ill"}', values: 0x20}
      - {series: 'commwatch_host_trouble{instance="ill",state="dropping"}', values: 1x20}
      - {series: 'commwatch_agent_connected{instance="agent"}', values: 0x20}
      - {series: 'commwatch_agent_spool_bytes{instance="agent"}', values: 81x20}
      - {series: 'commwatch_agent_spool_limit_bytes{instance="agent"}', values: 100x20}
    promql_expr_test:
      - eval_time: 10m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="CommwatchAggregatorDown",instance="down"}', value: 1}
          - {labels: '{alertname="CommwatchIngestStopped",instance="ill"}', value: 1}
          - {labels: '{alertname="CommwatchDiskFilling",instance="ill"}', value: 1}
          - {labels: '{alertname="CommwatchAnalysisBehind",instance="ill"}', value: 1}
          - {labels: '{alertname="CommwatchMetricsIncomplete",instance="ill"}', value: 1}
          - {labels: '{alertname="CommwatchAgentLosingRecords",instance="ill"}', value: 1}
          - {labels: '{alertname="CommwatchAgentCutOff",instance="agent"}', value: 1}
          - {labels: '{alertname="CommwatchAgentSpoolFilling",instance="agent"}', value: 1}

  - name: a shard that is no target any more
    interval: 1m
    input_series:
      - {series: 'commwatch_build_info{job="short",instance="0",program="commwatch-aggregator"}', values: 1x5}
      - {series: 'commwatch_shards{job="short",instance="0"}', values: 2x5}
      - {series: 'commwatch_shards{job="whole",instance="0"}', values: 2x5}
      - {series: 'commwatch_shards{job="whole",instance="1"}', values: 2x5}
    promql_expr_test:
      - eval_time: 3m
        expr: count by (alertname, job) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="CommwatchAggregatorDown",job="short"}', value: 1}]

  - name: an aggregator that was never scraped
    interval: 1m
    promql_expr_test:
      - eval_time: 3m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="CommwatchAggregatorDown"}', value: 1}]
