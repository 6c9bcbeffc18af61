# One message for each incident, however many culprits it has, and one for all silent agents.
route:
  receiver: operators
  group_by: [alertname, training_job, incident]
  group_wait: 30s
  repeat_interval: 4h
  routes:
    # Not the hardware's fault.
    - matchers: [alertname = CommwatchJobInefficient]
      receiver: job-owners
      repeat_interval: 24h

inhibit_rules:
  # Every agent says so when the aggregator is the cause.
  - source_matchers: [alertname =~ CommwatchAggregatorDown|CommwatchIngestStopped]
    target_matchers: [alertname =~ CommwatchAgentCutOff|CommwatchAgentSilent]

# Put your own here: Slack, PagerDuty, mail.
receivers:
  - name: operators
    webhook_configs:
      - url: http://127.0.0.1:5001/operators
  - name: job-owners
    webhook_configs:
      - url: http://127.0.0.1:5001/job-owners
