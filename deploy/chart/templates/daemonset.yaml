{{- $runtimeDir := dir .Values.containerd.socket -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: throttle-trace
  namespace: {{ .Release.Namespace }}
  labels: {{- include "throttle-trace.labels" . | nindent 4 }}
{{- if not .Values.priorityClassName }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: throttle-trace
  labels: {{- include "throttle-trace.labels" . | nindent 4 }}
value: 1000000
preemptionPolicy: Never
description: Keeps the tracer running when its node is under pressure.
{{- end }}
---
# The ConfigMap "resize" overrides these.
apiVersion: v1
kind: ConfigMap
metadata:
  name: defaults
  namespace: {{ .Release.Namespace }}
  labels: {{- include "throttle-trace.labels" . | nindent 4 }}
data:
  RESIZE: "off"
  RESIZE_NAMESPACES: ""
  RESIZE_POLICY: predict
  RESIZE_COOLDOWN: 0s
  MAX_CPU: "4"
  MAX_MEMORY: ""
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: throttle-trace
  namespace: {{ .Release.Namespace }}
  labels: {{- include "throttle-trace.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "throttle-trace.labels" . | nindent 6 }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      # A mesh's proxy would open the pod's loopback, and so the history, to other pods.
      labels:
        {{- include "throttle-trace.labels" . | nindent 8 }}
        {{- merge (dict "sidecar.istio.io/inject" "false") .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "linkerd.io/inject" "disabled") .Values.podAnnotations | toYaml | nindent 8 }}
        {{- if include "throttle-trace.resizes" . }}
        checksum/resize: {{ toJson .Values.resize | sha256sum }}
        {{- end }}
    spec:
      serviceAccountName: throttle-trace
      priorityClassName: {{ .Values.priorityClassName | default "throttle-trace" }}
      enableServiceLinks: false
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: daemon
          image: {{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - daemon
            - --listen=:9753
            - --history-listen=127.0.0.1:9754
            - --containerd-socket=/run/containerd/{{ base .Values.containerd.socket }}
            - --resize=$(RESIZE)
            - --resize-namespaces=$(RESIZE_NAMESPACES)
            - --resize-policy=$(RESIZE_POLICY)
            - --resize-cooldown=$(RESIZE_COOLDOWN)
            - --max-cpu=$(MAX_CPU)
            - --max-memory=$(MAX_MEMORY)
            {{- if .Values.webConfigSecret }}
            - --web-config=/etc/throttle-trace/web-config.yaml
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          envFrom:
            - configMapRef: {name: defaults}
            - configMapRef: {name: resize, optional: true}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          ports:
            - name: metrics
              containerPort: 9753
          startupProbe:
            {{ include "throttle-trace.probe" (dict "root" . "path" "/readyz") }}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            {{ include "throttle-trace.probe" (dict "root" . "path" "/readyz") }}
            timeoutSeconds: 5
          livenessProbe:
            {{ include "throttle-trace.probe" (dict "root" . "path" "/healthz") }}
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true, recursiveReadOnly: IfPossible}
            # The folder, since a mounted socket goes stale when containerd restarts.
            # Whoever can reach this socket is root on the node.
            - {name: containerd, mountPath: /run/containerd, readOnly: true, recursiveReadOnly: IfPossible}
            # These cover the other containers' files that come with that folder.
            {{- range .Values.containerd.hide }}
            - {name: nothing, mountPath: {{ printf "/run/containerd/%s" . | quote }}, readOnly: true}
            {{- end }}
            - {name: socket, mountPath: /run/throttle-trace}
            - {name: state, mountPath: /var/lib/throttle-trace}
            {{- if .Values.webConfigSecret }}
            - {name: web-config, mountPath: /etc/throttle-trace, readOnly: true}
            {{- end }}
      volumes:
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: containerd
          hostPath: {path: {{ quote $runtimeDir }}, type: DirectoryOrCreate}
        - name: nothing
          emptyDir: {}
        - name: socket
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        - name: state
          hostPath: {path: {{ quote .Values.stateDir }}, type: DirectoryOrCreate}
        {{- with .Values.webConfigSecret }}
        - name: web-config
          secret: {secretName: {{ quote . }}}
        {{- end }}
