# The first pod's volume, made ahead of it under the name that the StatefulSet looks for.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: state-cluster-monitor-0
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
