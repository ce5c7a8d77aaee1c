apiVersion: v1
kind: Service
metadata:
  name: cluster-monitor
  labels: {app.kubernetes.io/name: cluster-monitor}
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # a pod without its broker must still be scraped
  selector: {app.kubernetes.io/name: cluster-monitor}
  ports:
    - {name: http, port: 9464, targetPort: http}
