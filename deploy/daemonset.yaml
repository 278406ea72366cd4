# Generated from the chart by `make generate`.
# throttle-trace on every node, observing only. Its service account has no rights.
apiVersion: v1
kind: Namespace
metadata:
  name: throttle-trace
  labels:
    # The baseline level refuses host paths and the BPF capabilities.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: throttle-trace
  labels:
    app.kubernetes.io/name: throttle-trace
value: 1000000
preemptionPolicy: Never
description: Keeps the tracer running when its node is under pressure.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: throttle-trace
  namespace: throttle-trace
  labels:
    app.kubernetes.io/name: throttle-trace
---
# The ConfigMap "resize" overrides these.
apiVersion: v1
kind: ConfigMap
metadata:
  name: defaults
  namespace: throttle-trace
  labels:
    app.kubernetes.io/name: throttle-trace
data:
  RESIZE: "off"
  RESIZE_NAMESPACES: ""
  RESIZE_POLICY: predict
  RESIZE_COOLDOWN: 0s
  MAX_CPU: "4"
  MAX_MEMORY: ""
---
# Bind this to those who may use the kubectl plugin. It shows them every namespace on a node, and lets them resize nothing.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: throttle-trace-viewer
  namespace: throttle-trace
  labels:
    app.kubernetes.io/name: throttle-trace
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [create]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: throttle-trace
  namespace: throttle-trace
  labels:
    app.kubernetes.io/name: throttle-trace
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: throttle-trace
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      # A mesh's proxy would open the pod's loopback, and so the history, to other pods.
      labels:
        app.kubernetes.io/name: throttle-trace
        sidecar.istio.io/inject: "false"
      annotations:
        linkerd.io/inject: disabled
    spec:
      serviceAccountName: throttle-trace
      priorityClassName: throttle-trace
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: daemon
          image: localhost/throttle-trace:dev
          imagePullPolicy: IfNotPresent
          args:
            - daemon
            - --listen=:9753
            - --history-listen=127.0.0.1:9754
            - --containerd-socket=/run/containerd/containerd.sock
            - --resize=$(RESIZE)
            - --resize-namespaces=$(RESIZE_NAMESPACES)
            - --resize-policy=$(RESIZE_POLICY)
            - --resize-cooldown=$(RESIZE_COOLDOWN)
            - --max-cpu=$(MAX_CPU)
            - --max-memory=$(MAX_MEMORY)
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
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 10m
              memory: 64Mi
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
            - {name: nothing, mountPath: "/run/containerd/io.containerd.runtime.v2.task", readOnly: true}
            - {name: nothing, mountPath: "/run/containerd/io.containerd.grpc.v1.cri", readOnly: true}
            - {name: socket, mountPath: /run/throttle-trace}
            - {name: state, mountPath: /var/lib/throttle-trace}
      volumes:
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: containerd
          hostPath: {path: "/run/containerd", type: DirectoryOrCreate}
        - name: nothing
          emptyDir: {}
        - name: socket
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        - name: state
          hostPath: {path: "/var/lib/throttle-trace", type: DirectoryOrCreate}
