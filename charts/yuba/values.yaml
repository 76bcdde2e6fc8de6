# The image of the controller and its runners. `make image` builds it; push it to your own registry.
image: yuba.local/yuba:dev
imagePullPolicy: IfNotPresent
imagePullSecrets: []
# The repository whose tags a Stack's podTemplate.tofuVersion picks.
tofuImage: ghcr.io/opentofu/opentofu

# One replica leads, and the others stand by.
replicas: 1
maxConcurrentRuns: 10
# The namespaces to watch, and the only ones in which the controller gets rights. None means all.
namespaces: []

# The resource definitions are upgraded with the chart, and kept when it is uninstalled.
installCRDs: true
# Refuses any change to a Run or its Stack that comes from that Run's own pods, and the deletion of a namespace whose Stacks should be destroyed.
installAdmissionPolicy: true
# Takes forges' webhooks, through the Service yuba-forge-webhooks. Pull requests work without. See docs/pull-requests.md.
forgeWebhooks: false

resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}
# The controller's environment, such as HTTPS_PROXY for reaching git servers.
env: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}

# Keeps the public registries' providers in the cluster, so that Jobs do not download them each time.
providerMirror:
  enabled: false
  maxSize: 8Gi
  # A PersistentVolumeClaim of the mirror's own. Without one, it fills up again after a restart.
  claimName: ""
  # Other addresses of the registries' provider APIs, as in registry.opentofu.org: https://proxy.example.com/v1/providers/
  upstreams: {}
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 256Mi}

# Tells a Slack-style webhook of failures, drift and waiting approvals.
notifications:
  # A Secret in the release's namespace, whose key url is the webhook's address. Without that Secret nothing is sent.
  secretName: yuba-webhook

# A PrometheusRule and a ServiceMonitor, for the Prometheus operator.
alerts:
  enabled: false
  labels: {}

# The web page, behind OIDC sign-in. See docs/web.md.
ui:
  # Where people open it, such as https://yuba.example.com. Route that to the Service yuba-ui. Empty leaves the page out.
  url: ""
  oidc:
    issuer: ""
    clientID: ""
    # A Secret in the release's namespace, with the key clientSecret.
    secretName: yuba-ui
    # Asked for besides openid. Gitea and Dex tell groups only to those who ask for the scope groups.
    scopes: [email, profile]
    usernameClaim: email
    groupsClaim: groups
    # Goes before the names of users and groups in role bindings.
    prefix: "oidc:"
    # The provider's groups that count, without the prefix. The page may act as no other group.
    groups: []
    # The only users as whom the page may act, without the prefix. None means any.
    users: []
    # A ConfigMap of certificates, for a provider with a private authority.
    authorityConfigMap: ""
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  env: []
