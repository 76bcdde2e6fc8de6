{{- if .Values.providerMirror.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: yuba-mirror
  namespace: {{ quote .Release.Namespace }}
  labels: {app.kubernetes.io/name: yuba-mirror}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: yuba-mirror}
  template:
    metadata:
      labels: {app.kubernetes.io/name: yuba-mirror}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: mirror
          image: {{ quote .Values.image }}
          imagePullPolicy: {{ quote .Values.imagePullPolicy }}
          command: [yuba, operator, mirror]
          args:
            - --dir=/providers
            - --listen=:8080
            - {{ quote (print "--max-size=" .Values.providerMirror.maxSize) }}
            {{- range $host, $address := .Values.providerMirror.upstreams }}
            - {{ quote (print "--upstream=" $host "=" $address) }}
            {{- end }}
          env: {{ toJson .Values.env }}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            periodSeconds: 5
          resources: {{ toJson .Values.providerMirror.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: providers, mountPath: /providers}
      volumes:
        - name: providers
          {{- if .Values.providerMirror.claimName }}
          persistentVolumeClaim: {claimName: {{ quote .Values.providerMirror.claimName }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
---
apiVersion: v1
kind: Service
metadata:
  name: yuba-mirror
  namespace: {{ quote .Release.Namespace }}
  labels: {app.kubernetes.io/name: yuba-mirror}
spec:
  selector: {app.kubernetes.io/name: yuba-mirror}
  ports:
    - {name: http, port: 80, targetPort: http}
{{- end }}
