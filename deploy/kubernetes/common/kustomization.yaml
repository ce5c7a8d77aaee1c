# What fit/ and run/ share. Name your image here, and your broker and hooks in monitor.yaml.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
images:
  - name: cluster-monitor
    newName: registry.example.org/cluster-monitor
    newTag: 0.1.0
configMapGenerator:
  - name: cluster-monitor
    files: [monitor.yaml]
patches:
  - target: {kind: Job|StatefulSet}
    patch: |
      - {op: add, path: /spec/template/spec/automountServiceAccountToken, value: false}
      - op: add
        path: /spec/template/spec/securityContext
        value: {runAsNonRoot: true, runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      - op: add
        path: /spec/template/spec/containers/0/securityContext
        value: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
