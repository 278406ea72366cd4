{{/* A cluster has one installation, so names are fixed. */}}
{{- define "throttle-trace.labels" -}}
app.kubernetes.io/name: throttle-trace
{{- end }}

{{- define "throttle-trace.resizes" -}}
{{ if has .Values.resize.mode (list "recommend" "apply") }}true{{ end }}
{{- end }}

{{- define "throttle-trace.probe" -}}
{{- if .root.Values.webConfigSecret -}}
tcpSocket: {port: metrics} # the kubelet has no credentials
{{- else -}}
httpGet: {path: {{ .path }}, port: metrics}
{{- end -}}
{{- end }}
