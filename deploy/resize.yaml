# Lets the daemons resize pods. Set RESIZE_NAMESPACES at the end, apply this after
# daemonset.yaml, and then: kubectl -n throttle-trace rollout restart daemonset/throttle-trace
#
# RBAC cannot name a node, so the policy does. It comes first: without it the role
# would let any daemon resize any pod.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: throttle-trace-own-node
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
      expression: request.userInfo.username == "system:serviceaccount:throttle-trace:throttle-trace"
  validations:
    # A token that is bound to no pod names no node, and is refused too.
    - expression: >-
        request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([])
        .exists(node, node == oldObject.spec.?nodeName.orValue(""))
      message: a throttle-trace daemon may resize only the pods of its own node
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: throttle-trace-own-node
spec:
  policyName: throttle-trace-own-node
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: throttle-trace-resize
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/resize]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: throttle-trace-resize
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: throttle-trace-resize
subjects:
  - kind: ServiceAccount
    name: throttle-trace
    namespace: throttle-trace
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: resize
  namespace: throttle-trace
data:
  RESIZE: apply # or recommend
  RESIZE_NAMESPACES: default # with commas between
