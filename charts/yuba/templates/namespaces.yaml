{{- if .Values.installAdmissionPolicy }}
# No Job can start in a namespace that is being deleted, and its Secrets, with the states in them, go at once.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: yuba-destroy-before-namespace
spec:
  # A cluster that no longer knows Stacks must still be able to delete namespaces.
  failurePolicy: Ignore
  paramKind: {apiVersion: yuba.dev/v1alpha1, kind: Stack}
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [DELETE]
        resources: [namespaces]
  validations:
    - expression: >-
        has(oldObject.metadata.deletionTimestamp) || params.metadata.namespace != oldObject.metadata.name ||
        params.spec.?deletionPolicy.orValue('') != 'Destroy' || !params.?status.?state.hasValue()
      messageExpression: >-
        'Stack ' + params.metadata.name + ' has deletionPolicy Destroy, and nothing can be destroyed once its namespace is being deleted. ' +
        'Delete the Stack and wait for it to go, or set Orphan'
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: yuba-destroy-before-namespace
spec:
  policyName: yuba-destroy-before-namespace
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
{{- end }}
