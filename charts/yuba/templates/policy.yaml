{{- if .Values.installAdmissionPolicy }}
# The accounts that the controller makes have no rights to Runs or Stacks. This holds for users' own too.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: yuba-no-self-approval
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [yuba.dev]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [runs, runs/status, stacks, stacks/status]
  matchConditions:
    - name: from-a-pod-of-the-namespace
      expression: >-
        request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':') &&
        has(request.userInfo.extra) && 'authentication.kubernetes.io/pod-name' in request.userInfo.extra
  variables:
    - name: run
      expression: "request.resource.resource == 'runs' ? request.name : dyn(oldObject).?status.?currentRun.orValue('')"
  validations:
    - expression: >-
        !request.userInfo.extra['authentication.kubernetes.io/pod-name'].exists(pod,
        pod.startsWith(variables.run + '-plan-') || pod.startsWith(variables.run + '-apply-'))
      message: a runner may not change its own Run or Stack
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: yuba-no-self-approval
spec:
  policyName: yuba-no-self-approval
  validationActions: [Deny]
---
# This is what makes a decision's user a record of who decided.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: yuba-own-name
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [yuba.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [runs, changes]
  variables:
    - name: before
      expression: "oldObject == null ? [] : dyn(oldObject).spec.?approvals.orValue([]).map(a, a.user)"
    - name: approvers
      expression: "dyn(object).spec.?approvals.orValue([]).map(a, a.user).filter(user, !(user in variables.before))"
    - name: rejecters
      expression: >-
        has(dyn(object).spec.rejection) && (oldObject == null || !has(dyn(oldObject).spec.rejection)) ? [dyn(object).spec.rejection.user] : []
  validations:
    - expression: "(variables.approvers + variables.rejecters).all(user, user == request.userInfo.username)"
      messageExpression: "'a decision must be in your own name, which is ' + request.userInfo.username"
      reason: Forbidden
    - expression: >-
        size(variables.approvers) == 0 || !request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':') ||
        !has(request.userInfo.extra) || !('authentication.kubernetes.io/pod-name' in request.userInfo.extra) ||
        !request.userInfo.extra['authentication.kubernetes.io/pod-name'].exists(pod, pod.matches('-[0-9]+-(plan|apply)-[a-z0-9]{5}$|-find(-[0-9]+)?-[a-z0-9]{5}$'))
      message: a runner may not approve a plan
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: yuba-own-name
spec:
  policyName: yuba-own-name
  validationActions: [Deny]
{{- end }}
