# Bind this to those who may use the kubectl plugin. It shows them every namespace on a node, and lets them resize nothing.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: throttle-trace-viewer
  namespace: {{ .Release.Namespace }}
  labels: {{- include "throttle-trace.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [create]
