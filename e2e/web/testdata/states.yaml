# No controller works in these namespaces, so the statuses stay as they are written. MARKUP stands for hostile text.
apiVersion: yuba.dev/v1alpha1
kind: Project
metadata: {namespace: shop, name: store}
spec: {source: {git: {url: "https://planted-s3cret@git.example.com/store", ref: main, path: live}}}
status:
  revision: 4f2a9c1e7b3d5a60c8e1f2a3b4c5d6e7f8091a2b
  currentChange: store-change-2
  conditions:
    - {type: Ready, status: "False", reason: AwaitingApproval, message: "Change store-change-2 waits for approval", observedGeneration: 1, lastTransitionTime: "2026-01-05T10:00:00Z"}
---
apiVersion: yuba.dev/v1alpha1
kind: Stack
metadata: {namespace: shop, name: store-network, labels: {yuba.dev/project: store}}
spec: {source: {git: {url: "https://git.example.com/store", path: live/network}}, outputs: {toStatus: true}}
status:
  outputs: {banner: "MARKUP"}
  conditions:
    - {type: Ready, status: "True", reason: Applied, message: "Applied 3 changes", observedGeneration: 1, lastTransitionTime: "2026-01-05T10:00:00Z"}
---
apiVersion: yuba.dev/v1alpha1
kind: Stack
metadata: {namespace: shop, name: store-database, labels: {yuba.dev/project: store}}
spec: {source: {git: {url: "https://git.example.com/store", path: live/database}}, dependsOn: [{name: store-network}]}
status:
  order: {change: store-change-2}
  conditions:
    - {type: Ready, status: "False", reason: AwaitingApproval, message: "Change store-change-2 waits for approval", observedGeneration: 1, lastTransitionTime: "2026-01-05T10:00:00Z"}
---
apiVersion: yuba.dev/v1alpha1
kind: Stack
metadata: {namespace: shop, name: store-search, labels: {yuba.dev/project: store}}
spec: {source: {git: {url: "https://git.example.com/store", path: live/search}}, dependsOn: [{name: store-network}]}
status:
  conditions:
    - {type: Ready, status: "False", reason: RunFailed, message: "Error: no quota is left. MARKUP", observedGeneration: 1, lastTransitionTime: "2026-01-05T10:00:00Z"}
---
apiVersion: yuba.dev/v1alpha1
kind: Stack
metadata: {namespace: shop, name: store-cache, labels: {yuba.dev/project: store}}
spec: {source: {git: {url: "https://git.example.com/store", path: live/cache}}, dependsOn: [{name: store-network}]}
status:
  conditions:
    - {type: Ready, status: "True", reason: Applied, message: "Applied 3 changes", observedGeneration: 1, lastTransitionTime: "2026-01-05T10:00:00Z"}
    - {type: Drifted, status: "True", reason: DriftDetected, message: "0 to add, 1 to change, 0 to destroy", observedGeneration: 1, lastTransitionTime: "2026-01-05T10:00:00Z"}
---
apiVersion: yuba.dev/v1alpha1
kind: Stack
metadata: {namespace: shop, name: store-legacy, labels: {yuba.dev/project: store, yuba.dev/vanished: "true"}}
spec: {source: {git: {url: "https://git.example.com/store", path: live/legacy}}, suspend: true}
status:
  conditions:
    - {type: Ready, status: "False", reason: StackVanished, message: "Its folder is no longer in git", observedGeneration: 1, lastTransitionTime: "2026-01-05T10:00:00Z"}
---
apiVersion: yuba.dev/v1alpha1
kind: Stack
metadata: {namespace: payroll, name: salaries}
spec: {source: {inline: {main.tf: ""}}}
status:
  conditions:
    - {type: Ready, status: "False", reason: RunFailed, message: "The salaries failed", observedGeneration: 1, lastTransitionTime: "2026-01-05T10:00:00Z"}
---
apiVersion: yuba.dev/v1alpha1
kind: Change
metadata: {namespace: shop, name: store-change-2, annotations: {yuba.dev/merged-from: "https://git.example.com/store/pulls/6"}}
spec: {project: store, revision: 4f2a9c1e7b3d5a60c8e1f2a3b4c5d6e7f8091a2b, requiredApprovals: 2}
status:
  phase: AwaitingApproval
  digest: sha256:first
  summary: 1 to add, 0 to change, 1 to destroy
  stacks:
    - name: store-database
      path: live/database
      phase: Planned
      plan: {digest: d, summary: "1 to add, 0 to change, 1 to destroy", add: 1, change: 0, destroy: 1, hasChanges: true, textName: replacement}
---
apiVersion: yuba.dev/v1alpha1
kind: Change
metadata: {namespace: shop, name: store-pull-7}
spec:
  project: store
  revision: 4f2a9c1e7b3d5a60c8e1f2a3b4c5d6e7f8091a2b
  pullRequest: {number: 7, base: b2a1908f7e6d5c4b3a2f1e8c06a5d3b7e1c9a2f4, url: "javascript:planted()", title: "Open the cache. MARKUP", author: "MARKUP"}
status:
  phase: Failed
  conditions:
    - {type: Succeeded, status: "False", reason: PolicyDenied, message: "The policy denied live/cache", observedGeneration: 1, lastTransitionTime: "2026-01-05T10:00:00Z"}
  removed: ["live/MARKUP"]
  stacks:
    - {name: store-network, path: "live/MARKUP", phase: Failed, message: "Error: MARKUP"}
    - name: store-cache
      path: live/cache
      phase: Denied
      needs: [{name: store-network}]
      plan: {digest: d, summary: "1 to add, 0 to change, 1 to destroy", add: 1, change: 0, destroy: 1, hasChanges: true, textName: replacement,
        policy: Denied, kind: Provisional, cause: "MARKUP", warning: "MARKUP"}
