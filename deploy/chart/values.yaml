# With these defaults the chart installs what `tether manifests` prints.

image:
  repository: ghcr.io/kube-tether/kube-tether
  # Defaults to the chart's appVersion.
  tag: ""
  # Such as sha256:...; wins over the tag.
  digest: ""
  pullPolicy: ""

# For every Pod.
imagePullSecrets: []
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podAnnotations: {}
podLabels: {}

collector:
  # With false, the chart installs nothing but the audit: no CRD, no admission rule, and nothing that can delete.
  enabled: true
  replicas: 2
  # Further flags of `tether run`, such as --delete-rate=500 or --log-format=json.
  extraArgs: []
  extraEnv: []
  # Merged over requests of 50m and 64Mi, and a limit of 512Mi.
  resources: {}
  # A role that names its kinds in place of *, and the --exclude-kind flags for the other built-in kinds.
  narrowRole: false
  # Further rules of the ClusterRole. The narrow role needs one for each custom kind of owner or dependent.
  extraRules: []

# CleanupPolicies, as the name of each and its spec. For example:
#   tenants:
#     owner: {group: example.com, kind: Tenant}
policies: {}

# Ready-made policies. Each spec is merged over the shipped one, as in {mode: Report}. A selector adds to the shipped one.
shippedPolicies:
  # What a Helm release has outside its Namespace goes with that Namespace. spec.owner.selector chooses the Namespaces.
  helm:
    enabled: false
    spec: {}
  # What OLM labels with olm.owner goes with that ClusterServiceVersion.
  olm:
    enabled: false
    spec: {}

# A CronJob that runs `tether audit -o json` under an account that can only read.
audit:
  enabled: false
  # Such as 1h. It runs the audit as a service with metrics, in place of the CronJob, and turns it on.
  every: ""
  schedule: "0 3 * * *"
  # The Job fails on these findings, and when a kind cannot be read. With [] it only reports.
  failOn: [Abandoned, Blocked, DeadReference, Orphaned, Stuck]
  extraArgs: []
  extraEnv: []
  resources: {}

# Adds templates to the roles view, edit and admin, and lets every user read the CleanupPolicies and the Safeguards.
tenantRoles:
  enabled: false

# `tether instantiate`, which may impersonate any user.
templates:
  enabled: false
  replicas: 2
  extraArgs: []
  extraEnv: []
  resources: {}

# `tether broker`, which may impersonate any user. It turns the templates on too.
broker:
  enabled: false
  replicas: 2
  extraArgs: []
  extraEnv: []
  resources: {}

# Runs `tether uninstall` before the chart is removed. Without it, owners keep a finalizer that nothing takes off.
uninstall:
  enabled: true
  extraArgs: []
  extraEnv: []
  resources: {}

monitoring:
  # These two need the Prometheus Operator's CRDs.
  podMonitor: false
  prometheusRule: false
  # A ConfigMap for Grafana's sidecar.
  dashboard: false
  # For all three, so that your Prometheus selects them.
  labels: {}
