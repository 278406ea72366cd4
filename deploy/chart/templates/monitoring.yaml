{{- if .Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: throttle-trace
  namespace: {{ .Release.Namespace }}
  labels: {{- merge (include "throttle-trace.labels" . | fromYaml) .Values.podMonitor.labels | toYaml | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "throttle-trace.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      honorLabels: true
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: instance}
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
        # Or the series of pods, cgroups and the node would get the daemon's own names.
        - {action: labeldrop, regex: namespace|pod|container}
      {{- with .Values.podMonitor.endpoint }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: throttle-trace
  namespace: {{ .Release.Namespace }}
  labels: {{- merge (include "throttle-trace.labels" . | fromYaml) .Values.prometheusRule.labels | toYaml | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: throttle-trace-dashboard-{{ base $path | trimSuffix ".json" }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- merge (include "throttle-trace.labels" $ | fromYaml) $.Values.dashboards.labels | toYaml | nindent 4 }}
data:
  throttle-trace-{{ base $path }}: {{ $.Files.Get $path | quote }}
{{- end }}
{{- end }}
