{{- if include "throttle-trace.resizes" . }}
{{- if not .Values.resize.namespaces }}
{{- fail "no pod could be resized: list their namespaces, as in --set 'resize.namespaces={shop}'" }}
{{- end }}
{{- $applies := eq .Values.resize.mode "apply" }}
{{- if $applies }}
# RBAC cannot name a node, a label or a value, so the policy does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: throttle-trace-own-node
  labels: {{- include "throttle-trace.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods/resize]
  matchConditions:
    - name: is-the-daemon
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:throttle-trace"
  variables:
    # These two must agree with the ConfigMap at the end.
    - name: namespaces
      expression: '{{ toJson .Values.resize.namespaces }}'
    - name: ceilings
      expression: '{"cpu": "{{ .Values.resize.maxCPU }}", "memory": "{{ .Values.resize.maxMemory | default "0" }}"}'
    - name: old
      expression: dyn(oldObject)
    - name: new
      expression: dyn(object)
    - name: before
      expression: variables.old.spec.containers + variables.old.spec.?initContainers.orValue([])
    - name: statuses
      expression: variables.old.status.?containerStatuses.orValue([]) + variables.old.status.?initContainerStatuses.orValue([])
    # Each container, and the pod itself: its old spec, its new spec, and its status if it has one.
    - name: parts
      expression: >-
        (variables.new.spec.containers + variables.new.spec.?initContainers.orValue([])).map(c,
          dyn([dyn(variables.before.filter(o, o.name == c.name)[0]), dyn(c), dyn(variables.statuses.filter(s, s.name == c.name))]))
        + [dyn([dyn(variables.old.spec), dyn(variables.new.spec), dyn([variables.old.status])])]
  validations:
    # A token that is bound to no pod names no node, and is refused too.
    - expression: >-
        request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([])
        .exists(node, node == oldObject.spec.?nodeName.orValue(""))
      message: a throttle-trace daemon may resize only the pods of its own node
      reason: Forbidden
    - expression: >-
        request.namespace in variables.namespaces
        && oldObject.metadata.?labels[?"throttle-trace/resize"].orValue("") == "enabled"
      message: a throttle-trace daemon may resize only opted-in pods in the namespaces of its admission policy
      reason: Forbidden
    # Only what changes is checked, so that a container already over the ceiling blocks no other.
    - expression: >-
        variables.parts.all(p, ["cpu", "memory"].all(r,
          [quantity(p[1].?resources.?limits[?r].orValue("0"))].all(limit,
            !limit.isGreaterThan(quantity(p[0].?resources.?limits[?r].orValue("0")))
            || p[0].?resources.?limits[?r].hasValue()
            && [variables.ceilings[r], oldObject.metadata.?annotations[?("throttle-trace/max-" + r)].orValue("")]
              .all(ceiling, !isQuantity(ceiling) || !limit.isGreaterThan(quantity(ceiling))))))
      message: a throttle-trace daemon may not add a limit, or raise one over the ceiling
      reason: Forbidden
    - expression: >-
        variables.parts.all(p, ["cpu", "memory"].all(r,
          p[1].?resources.?limits[?r] == p[0].?resources.?limits[?r]
          || p[2].all(status, !quantity(p[1].?resources.?limits[?r].orValue("0")).isLessThan(quantity(status.?resources.?limits[?r].orValue("0"))))))
      message: a throttle-trace daemon may lower a limit only to withdraw a raise that was not applied
      reason: Forbidden
    - expression: >-
        variables.parts.all(p, ["cpu", "memory"].all(r, p[1].?resources.?requests[?r] == p[0].?resources.?requests[?r]))
        || variables.old.status.qosClass == "Guaranteed"
        && oldObject.metadata.?annotations[?"throttle-trace/allow"].orValue("").lowerAscii().contains("requests")
      message: a throttle-trace daemon may change a request only for a Guaranteed pod that allows it
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: throttle-trace-own-node
  labels: {{- include "throttle-trace.labels" . | nindent 4 }}
spec:
  policyName: throttle-trace-own-node
  validationActions: [Deny]
---
{{- end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: throttle-trace-resize
  labels: {{- include "throttle-trace.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
  {{- if $applies }}
  - apiGroups: [""]
    resources: [pods/resize]
    verbs: [patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: throttle-trace-resize
  labels: {{- include "throttle-trace.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: throttle-trace-resize
subjects:
  - kind: ServiceAccount
    name: throttle-trace
    namespace: {{ .Release.Namespace }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: resize
  namespace: {{ .Release.Namespace }}
  labels: {{- include "throttle-trace.labels" . | nindent 4 }}
data:
  RESIZE: {{ .Values.resize.mode }}
  RESIZE_POLICY: {{ .Values.resize.policy }}
  MAX_CPU: {{ quote .Values.resize.maxCPU }}
  MAX_MEMORY: {{ quote .Values.resize.maxMemory }}
  RESIZE_NAMESPACES: {{ join "," .Values.resize.namespaces | quote }}
{{- end }}
