# A lab's usual setup: the imaging software drops a table for each well into a folder.
#   cluster-monitor run --state state --config config/folder.yaml

folder:
  path: incoming

# Naming the controls lets the monitor take out each plate's own effect. Give `fit` and `scan` the same file.
# columns:
#   controls:
#     treatments: [DMSO]

# alerts:
#   slack:
#     - url_env: SLACK_WEBHOOK_URL
