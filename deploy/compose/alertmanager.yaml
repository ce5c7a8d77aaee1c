# Alerts show on Alertmanager's own page. To be told of them, give these receivers an e-mail, Slack or webhook address.
route:
  receiver: operator
  group_by: [alertname, job]
  routes:
    - matchers: ['alert_id != ""']  # findings, sent by the monitor itself
      receiver: scientist
      group_by: [alert_id]
      group_wait: 0s
      repeat_interval: 5d  # a phenotype fires for as long as its cells keep coming

receivers:
  - name: operator
  - name: scientist
