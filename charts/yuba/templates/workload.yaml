apiVersion: apps/v1
kind: Deployment
metadata:
  name: yuba-operator
  namespace: {{ quote .Release.Namespace }}
  labels: {app.kubernetes.io/name: yuba-operator}
spec:
  replicas: {{ toJson .Values.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: yuba-operator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: yuba-operator}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: yuba-operator
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: {{ quote .Values.image }}
          imagePullPolicy: {{ quote .Values.imagePullPolicy }}
          command: [yuba, operator, run]
          args:
            - {{ quote (print "--runner-image=" .Values.image) }}
            - {{ quote (print "--tofu-image=" .Values.tofuImage) }}
            - --max-concurrent-runs={{ toJson .Values.maxConcurrentRuns }}
            - --leader-election-namespace={{ .Release.Namespace }}
            - --metrics-address=:8080
            - --health-address=:8081
            - --webhook-file=/var/run/yuba-webhook/url
            {{- if .Values.providerMirror.enabled }}
            - --provider-mirror=http://yuba-mirror.{{ .Release.Namespace }}.svc
            {{- end }}
            {{- if .Values.forgeWebhooks }}
            - --forge-webhook-address=:8082
            {{- end }}
            {{- if .Values.ui.url }}
            - {{ quote (print "--page-url=" .Values.ui.url) }}
            {{- end }}
            {{- range .Values.namespaces }}
            - --watch-namespace={{ . }}
            {{- end }}
          env: {{ toJson .Values.env }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 10
            periodSeconds: 20
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 10
            periodSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: webhook, mountPath: /var/run/yuba-webhook, readOnly: true}
      volumes:
        # Git credentials lie here while a server is asked for its newest commit.
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
        - name: webhook
          secret: {secretName: {{ quote .Values.notifications.secretName }}, optional: true}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
---
apiVersion: v1
kind: Service
metadata:
  name: yuba-operator-metrics
  namespace: {{ quote .Release.Namespace }}
  labels: {app.kubernetes.io/name: yuba-operator}
spec:
  selector: {app.kubernetes.io/name: yuba-operator}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
{{- if .Values.forgeWebhooks }}
---
apiVersion: v1
kind: Service
metadata:
  name: yuba-forge-webhooks
  namespace: {{ quote .Release.Namespace }}
spec:
  selector: {app.kubernetes.io/name: yuba-operator}
  ports:
    - {name: http, port: 8082}
{{- end }}
