apiVersion: v1
kind: ServiceAccount
metadata:
  name: yuba-operator
  namespace: {{ quote .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: yuba-operator
rules:
  - apiGroups: [yuba.dev]
    resources: [stacks, runs, changes, plantexts]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [yuba.dev]
    resources: [projects]
    verbs: [get, list, watch, patch]
  - apiGroups: [yuba.dev]
    resources: [stacks/status, runs/status, projects/status, changes/status]
    verbs: [update]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, create, update, delete]
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    verbs: [create]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, delete]
  # Without escalate and bind, a runner can be given only rights that are listed here.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [create, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
{{- range .Values.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: yuba-operator
  namespace: {{ quote . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: yuba-operator}
subjects:
  - {kind: ServiceAccount, name: yuba-operator, namespace: {{ quote $.Release.Namespace }}}
{{- else }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: yuba-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: yuba-operator}
subjects:
  - {kind: ServiceAccount, name: yuba-operator, namespace: {{ quote .Release.Namespace }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: yuba-leader-election
  namespace: {{ quote .Release.Namespace }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: yuba-leader-election
  namespace: {{ quote .Release.Namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: yuba-leader-election}
subjects:
  - {kind: ServiceAccount, name: yuba-operator, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: yuba-viewer
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
  - apiGroups: [yuba.dev]
    resources: [stacks, runs, projects, changes]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: yuba-editor
  labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}
rules:
  - apiGroups: [yuba.dev]
    resources: [stacks, projects]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [yuba.dev]
    resources: [runs, changes]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [yuba.dev]
    resources: [plantexts]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: yuba-approver
rules:
  - apiGroups: [yuba.dev]
    resources: [runs, changes]
    verbs: [get, list, watch, patch]
  - apiGroups: [yuba.dev]
    resources: [stacks, projects]
    verbs: [get, list, watch]
  - apiGroups: [yuba.dev]
    resources: [plantexts]
    verbs: [get]
