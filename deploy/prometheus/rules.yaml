# Alerts on the service itself; docs/runbook.md has a section on each. Findings reach Alertmanager from the monitor.
# One Prometheus job is one monitor or one group of replicas, and its name begins with "cluster-monitor".
groups:
  - name: cluster-monitor
    rules:
      - alert: ClusterMonitorDown
        expr: up{job=~"cluster-monitor.*"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The monitor does not answer.
          description: "{{ $labels.instance }} has not been scraped for 5 minutes."

      - alert: ClusterMonitorMissing
        expr: absent(up{job=~"cluster-monitor.*"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Prometheus knows of no monitor.
          description: No job whose name begins with cluster-monitor has had a target for 10 minutes.

      - alert: ClusterMonitorRestarting
        expr: changes(process_start_time_seconds{job=~"cluster-monitor.*"}[30m]) >= 3
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The monitor keeps restarting.
          description: "{{ $labels.instance }} started {{ $value }} times in 30 minutes."

      - alert: ClusterMonitorStuck
        expr: cluster_monitor_state{state="stuck"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The monitor is running but does no work.
          description: "The loop of {{ $labels.instance }} has stopped, or it does not read the input that waits."

      - alert: ClusterMonitorSourceDown
        expr: cluster_monitor_source_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The monitor cannot reach its input.
          description: "{{ $labels.instance }} has had no broker, or no folder, for 5 minutes."

      - alert: ClusterMonitorRejectingEverything
        expr: cluster_monitor_state{state="rejecting"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No input can be read.
          description: "{{ $labels.instance }} sets all its input aside, so none of it is judged."

      - alert: ClusterMonitorRejectingSome
        expr: |
          sum by (job) (increase(cluster_monitor_rejected_total[10m])) > 0
          unless on (job) cluster_monitor_state{state="rejecting"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Some input cannot be read.
          description: '{{ $labels.job }} set aside {{ $value | printf "%.0f" }} messages or rows in 10 minutes.'

      - alert: ClusterMonitorFallingBehind
        expr: |
          sum by (job) (min_over_time(cluster_monitor_lag_messages[10m]))
          > sum by (job) (min_over_time(cluster_monitor_lag_messages[10m] offset 10m)) + 100
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Input arrives faster than it is judged.
          description: "The lag of {{ $labels.job }} has risen for 30 minutes, to at least {{ $value }} messages."

      - alert: ClusterMonitorAlertsUndelivered
        expr: sum by (job, hook) (cluster_monitor_outbox_alerts) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: A hook does not take its alerts.
          description: "{{ $value }} alerts wait for hook {{ $labels.hook }} of {{ $labels.job }}."

      - alert: ClusterMonitorNotOneTracker
        expr: sum by (job) (cluster_monitor_tracker) != 1 and on (job) cluster_monitor_source_up == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Exactly one replica must track and alert.
          description: "{{ $labels.job }} has {{ $value }} trackers."

      - alert: ClusterMonitorModelsDiffer
        expr: max by (job) (cluster_monitor_model_version) - min by (job) (cluster_monitor_model_version) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Replicas judge with different models.
          description: "A replica of {{ $labels.job }} is {{ $value }} versions behind."

      - alert: ClusterMonitorReclusteringSlow
        expr: time() - (cluster_monitor_recluster_start_timestamp_seconds > 0) > 1800
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A reclustering does not end.
          description: "{{ $labels.instance }} has been reclustering for {{ $value | humanizeDuration }}."
