# Fits the first model from reference.parquet, on a claim of yours named cluster-monitor-reference.
apiVersion: batch/v1
kind: Job
metadata:
  name: cluster-monitor-fit
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: fit
          image: cluster-monitor
          args: [fit, /data/reference.parquet, --state, /state, --config, /etc/cluster-monitor/monitor.yaml]
          resources:
            requests: {cpu: "1", memory: 2Gi}
          volumeMounts:
            - {name: reference, mountPath: /data, readOnly: true}
            - {name: state, mountPath: /state}
            - {name: config, mountPath: /etc/cluster-monitor}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: reference, persistentVolumeClaim: {claimName: cluster-monitor-reference, readOnly: true}}
        - {name: state, persistentVolumeClaim: {claimName: state-cluster-monitor-0}}
        - {name: config, configMap: {name: cluster-monitor}}
        - {name: tmp, emptyDir: {}}
