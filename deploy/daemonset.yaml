# throttle-trace on every node, observing only. Its service account has no rights.
apiVersion: v1
kind: Namespace
metadata:
  name: throttle-trace
  labels:
    # The baseline level refuses host paths and the BPF capabilities.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: throttle-trace
  namespace: throttle-trace
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: defaults
  namespace: throttle-trace
data:
  RESIZE: "off"
  RESIZE_NAMESPACES: ""
  RESIZE_COOLDOWN: 10m
  MAX_CPU: "4"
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
  template:
    metadata:
      labels:
        app.kubernetes.io/name: throttle-trace
    spec:
      serviceAccountName: throttle-trace
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: daemon
          # Built by `make image`. Import it on each node, or push it and name your registry here.
          image: localhost/throttle-trace:dev
          args:
            - daemon
            - --listen=:9753
            - --resize=$(RESIZE)
            - --resize-namespaces=$(RESIZE_NAMESPACES)
            - --resize-cooldown=$(RESIZE_COOLDOWN)
            - --max-cpu=$(MAX_CPU)
          envFrom:
            - configMapRef:
                name: defaults
            - configMapRef:
                name: resize # from resize.yaml
                optional: true
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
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
            requests:
              cpu: 10m
              memory: 64Mi
            limits:
              memory: 256Mi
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
            - name: cgroups
              mountPath: /sys/fs/cgroup
              readOnly: true
              recursiveReadOnly: IfPossible
            # The folder, since a mounted socket goes stale when containerd restarts.
            # Whoever can reach this socket is root on the node.
            - name: containerd
              mountPath: /run/containerd
              readOnly: true
              recursiveReadOnly: IfPossible
            - name: socket
              mountPath: /run/throttle-trace
            - name: state
              mountPath: /var/lib/throttle-trace
      volumes:
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: containerd
          hostPath: {path: /run/containerd, type: DirectoryOrCreate}
        - name: socket
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        - name: state
          hostPath: {path: /var/lib/throttle-trace, type: DirectoryOrCreate}
