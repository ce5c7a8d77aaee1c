apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: cluster-monitor
spec:
  serviceName: cluster-monitor
  replicas: 1
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: cluster-monitor}
  template:
    metadata:
      labels: {app.kubernetes.io/name: cluster-monitor}
    spec:
      terminationGracePeriodSeconds: 60
      containers:
        - name: monitor
          image: cluster-monitor
          args: [run, --state, /state, --config, /etc/cluster-monitor/monitor.yaml]
          envFrom:
            - secretRef: {name: cluster-monitor, optional: true}
          ports:
            - {name: http, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: config, mountPath: /etc/cluster-monitor}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: cluster-monitor}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
