# promtool test rules deploy/prometheus/rules.test.yaml
rule_files: [rules.yaml]
tests:
  - name: a healthy group raises nothing through bursts, one bad message, a restart, a handover and an idle night
    interval: 1m
    input_series:
      - {series: 'up{job="cluster-monitor", instance="a"}', values: 1x20 0x2 1x600}
      - {series: 'process_start_time_seconds{job="cluster-monitor", instance="a"}', values: 1x22 1300x600}
      - {series: 'cluster_monitor_source_up{job="cluster-monitor", instance="a"}', values: 1x20 0x2 1x600}
      - {series: 'cluster_monitor_state{job="cluster-monitor", instance="a", state="idle"}', values: 0x60 1x600}
      - {series: 'cluster_monitor_rejected_total{job="cluster-monitor", instance="a"}', values: 0x5 1x600}
      - {series: 'cluster_monitor_lag_messages{job="cluster-monitor", instance="a"}', values: 0x5 90000-1500x60 0x600}
      - {series: 'cluster_monitor_outbox_alerts{job="cluster-monitor", instance="a", hook="h"}', values: 0x9 1x3 0x600}
      - {series: 'cluster_monitor_tracker{job="cluster-monitor", instance="a"}', values: 1x20 0x600}
      - {series: 'cluster_monitor_tracker{job="cluster-monitor", instance="b"}', values: 0x22 1x600}
      - {series: 'cluster_monitor_model_version{job="cluster-monitor", instance="a"}', values: 1x30 2x600}
      - {series: 'cluster_monitor_model_version{job="cluster-monitor", instance="b"}', values: 1x31 2x600}
      - series: cluster_monitor_recluster_start_timestamp_seconds{job="cluster-monitor", instance="b"}
        values: 0x28 1700x1 0x600
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[10h])', eval_time: 10h, exp_samples: []}

  - name: a replica is down
    interval: 1m
    input_series:
      - {series: 'up{job="cluster-monitor", instance="a"}', values: 0x10}
      - {series: 'up{job="something-else", instance="b"}', values: 0x10}
    alert_rule_test:
      - alertname: ClusterMonitorDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: cluster-monitor, instance: a}
            exp_annotations:
              summary: The monitor does not answer.
              description: a has not been scraped for 5 minutes.

  - name: no target
    interval: 1m
    alert_rule_test:
      - alertname: ClusterMonitorMissing
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Prometheus knows of no monitor.
              description: No job whose name begins with cluster-monitor has had a target for 10 minutes.

  - name: a crash loop
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="cluster-monitor", instance="a"}', values: 0+60x10}
    alert_rule_test:
      - alertname: ClusterMonitorRestarting
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: cluster-monitor, instance: a}
            exp_annotations:
              summary: The monitor keeps restarting.
              description: a started 5 times in 30 minutes.

  - name: stuck, without a broker and rejecting everything are told apart
    interval: 1m
    input_series:
      - {series: 'cluster_monitor_state{job="j", instance="a", state="stuck"}', values: 1x60}
      - {series: 'cluster_monitor_source_up{job="k", instance="b"}', values: 0x60}
      - {series: 'cluster_monitor_tracker{job="k", instance="b"}', values: 0x60}
      - {series: 'cluster_monitor_state{job="l", instance="c", state="rejecting"}', values: 1x60}
      - {series: 'cluster_monitor_rejected_total{job="l", instance="c"}', values: 0+50x60}
      - {series: 'cluster_monitor_rejected_total{job="m", instance="d"}', values: 0+2x60}
    alert_rule_test:
      - alertname: ClusterMonitorStuck
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, instance: a, state: stuck}
            exp_annotations:
              summary: The monitor is running but does no work.
              description: The loop of a has stopped, or it does not read the input that waits.
      - alertname: ClusterMonitorSourceDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: k, instance: b}
            exp_annotations:
              summary: The monitor cannot reach its input.
              description: b has had no broker, or no folder, for 5 minutes.
      - {alertname: ClusterMonitorNotOneTracker, eval_time: 30m, exp_alerts: []}
      - alertname: ClusterMonitorRejectingEverything
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: l, instance: c, state: rejecting}
            exp_annotations:
              summary: No input can be read.
              description: c sets all its input aside, so none of it is judged.
      - alertname: ClusterMonitorRejectingSome
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: m}
            exp_annotations:
              summary: Some input cannot be read.
              description: m set aside 20 messages or rows in 10 minutes.

  - name: lag is added up over the group
    interval: 1m
    input_series:
      - {series: 'cluster_monitor_lag_messages{job="j", instance="a"}', values: 0+8x50 400x10}
      - {series: 'cluster_monitor_lag_messages{job="j", instance="b"}', values: 0+8x50 400x10}
    alert_rule_test:
      - alertname: ClusterMonitorFallingBehind
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, job: j}
            exp_annotations:
              summary: Input arrives faster than it is judged.
              description: The lag of j has risen for 30 minutes, to at least 800 messages.

  - name: faults of a group
    interval: 1m
    input_series:
      - {series: 'cluster_monitor_source_up{job="j", instance="a"}', values: 1x60}
      - {series: 'cluster_monitor_source_up{job="j", instance="b"}', values: 1x60}
      - {series: 'cluster_monitor_tracker{job="j", instance="a"}', values: 0x60}
      - {series: 'cluster_monitor_tracker{job="j", instance="b"}', values: 0x60}
      - {series: 'cluster_monitor_model_version{job="j", instance="a"}', values: 5x60}
      - {series: 'cluster_monitor_model_version{job="j", instance="b"}', values: 3x60}
      - {series: 'cluster_monitor_outbox_alerts{job="j", instance="a", hook="slack-1"}', values: 2x60}
      - {series: 'cluster_monitor_outbox_alerts{job="j", instance="a", hook="webhook-1"}', values: 0x60}
      - {series: 'cluster_monitor_recluster_start_timestamp_seconds{job="j", instance="a"}', values: 0 60x60}
    alert_rule_test:
      - alertname: ClusterMonitorNotOneTracker
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: j}
            exp_annotations:
              summary: Exactly one replica must track and alert.
              description: j has 0 trackers.
      - alertname: ClusterMonitorModelsDiffer
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: j}
            exp_annotations:
              summary: Replicas judge with different models.
              description: A replica of j is 2 versions behind.
      - alertname: ClusterMonitorAlertsUndelivered
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, hook: slack-1}
            exp_annotations:
              summary: A hook does not take its alerts.
              description: 2 alerts wait for hook slack-1 of j.
      - alertname: ClusterMonitorReclusteringSlow
        eval_time: 41m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, instance: a}
            exp_annotations:
              summary: A reclustering does not end.
              description: a has been reclustering for 40m 0s.
