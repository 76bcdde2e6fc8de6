{{- if .Values.ui.url }}
{{- $oidc := .Values.ui.oidc }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: yuba-ui
  namespace: {{ quote .Release.Namespace }}
---
# The page reads and acts as whoever has signed in. Its own account can write nothing.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: yuba-ui-impersonate
rules:
  - apiGroups: [""]
    resources: [users]
    verbs: [impersonate]
    {{- with $oidc.users }}
    resourceNames:
      {{- range . }}
      - {{ quote (print $oidc.prefix .) }}
      {{- end }}
    {{- end }}
  {{- with $oidc.groups }}
  - apiGroups: [""]
    resources: [groups]
    verbs: [impersonate]
    resourceNames:
      {{- range . }}
      - {{ quote (print $oidc.prefix .) }}
      {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: yuba-ui-impersonate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: yuba-ui-impersonate}
subjects:
  - {kind: ServiceAccount, name: yuba-ui, namespace: {{ quote .Release.Namespace }}}
---
# One watch serves everybody's overview, and each person is shown what they may list.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: yuba-ui
rules:
  - apiGroups: [yuba.dev]
    resources: [projects, stacks, changes]
    verbs: [list, watch]
{{- range .Values.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: yuba-ui
  namespace: {{ quote . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: yuba-ui}
subjects:
  - {kind: ServiceAccount, name: yuba-ui, namespace: {{ quote $.Release.Namespace }}}
{{- else }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: yuba-ui
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: yuba-ui}
subjects:
  - {kind: ServiceAccount, name: yuba-ui, namespace: {{ quote .Release.Namespace }}}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: yuba-ui
  namespace: {{ quote .Release.Namespace }}
  labels: {app.kubernetes.io/name: yuba-ui}
spec:
  # Sessions are kept in memory.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: yuba-ui}
  template:
    metadata:
      labels: {app.kubernetes.io/name: yuba-ui}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: yuba-ui
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: ui
          image: {{ quote .Values.image }}
          imagePullPolicy: {{ quote .Values.imagePullPolicy }}
          command: [yuba, ui]
          args:
            - --listen=:8080
            - {{ quote (print "--url=" .Values.ui.url) }}
            - {{ quote (print "--oidc-issuer=" $oidc.issuer) }}
            - {{ quote (print "--oidc-client-id=" $oidc.clientID) }}
            - --oidc-client-secret-file=/etc/yuba/oidc/clientSecret
            - {{ quote (print "--oidc-username-claim=" $oidc.usernameClaim) }}
            - {{ quote (print "--oidc-groups-claim=" $oidc.groupsClaim) }}
            - {{ quote (print "--oidc-prefix=" $oidc.prefix) }}
            {{- range $oidc.scopes }}
            - {{ quote (print "--oidc-scope=" .) }}
            {{- end }}
            {{- range $oidc.groups }}
            - {{ quote (print "--oidc-group=" .) }}
            {{- end }}
            {{- range .Values.namespaces }}
            - --namespace={{ . }}
            {{- end }}
          env:
            {{- range .Values.ui.env }}
            - {{ toJson . }}
            {{- end }}
            - {name: SSL_CERT_DIR, value: "/etc/ssl/certs:/etc/yuba/authority"}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            periodSeconds: 5
          resources: {{ toJson .Values.ui.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: oidc, mountPath: /etc/yuba/oidc, readOnly: true}
            {{- if $oidc.authorityConfigMap }}
            - {name: authority, mountPath: /etc/yuba/authority, readOnly: true}
            {{- end }}
      volumes:
        - name: oidc
          secret: {secretName: {{ quote $oidc.secretName }}}
        {{- with $oidc.authorityConfigMap }}
        - name: authority
          configMap: {name: {{ quote . }}}
        {{- end }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
---
apiVersion: v1
kind: Service
metadata:
  name: yuba-ui
  namespace: {{ quote .Release.Namespace }}
  labels: {app.kubernetes.io/name: yuba-ui}
spec:
  selector: {app.kubernetes.io/name: yuba-ui}
  ports:
    - {name: http, port: 80, targetPort: http}
{{- end }}
