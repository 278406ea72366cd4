image:
  # `make image` builds it. Import it on each node, or push it and name your registry here.
  repository: localhost/throttle-trace
  # Empty is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

resize:
  # off: no API rights. recommend: Events only. apply: resizes pods, under an admission policy.
  mode: "off"
  # Only pods in these namespaces, and labelled throttle-trace/resize=enabled.
  namespaces: []
  # predict or step.
  policy: predict
  maxCPU: "4"
  # Memory is never raised until this is set, such as to 8Gi.
  maxMemory: ""

containerd:
  # On k3s and RKE2 it is /run/k3s/containerd/containerd.sock.
  socket: /run/containerd/containerd.sock
  # Folders beside the socket that hold other containers' files. Each is covered, and must exist.
  hide:
    - io.containerd.runtime.v2.task
    - io.containerd.grpc.v1.cri

# On each node, for the resize journal and saved incidents.
stateDir: /var/lib/throttle-trace
# More flags for the daemon, such as --incident-bytes=1Gi.
extraArgs: []
# A Secret with exporter-toolkit's web-config.yaml, and any files that it names, for TLS and authentication.
webConfigSecret: ""

# There is no CPU limit: a throttled tracer would fall behind just when it is needed.
resources:
  requests:
    cpu: 10m
    memory: 64Mi
  limits:
    memory: 256Mi
# Empty makes a class that is evicted late, and preempts nobody.
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
podAnnotations: {}
podLabels: {}

# These two need the Prometheus Operator.
podMonitor:
  enabled: false
  labels: {}
  # Merged into the endpoint, such as interval, scheme, tlsConfig or basicAuth.
  endpoint: {}
prometheusRule:
  enabled: false
  labels: {}

# ConfigMaps for Grafana's sidecar.
dashboards:
  enabled: false
  labels:
    grafana_dashboard: "1"
