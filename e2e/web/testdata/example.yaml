apiVersion: v1
kind: Secret
metadata: {name: variables}
stringData: {password: planted-s3cret}
---
apiVersion: yuba.dev/v1alpha1
kind: Project
metadata: {name: prod}
spec:
  source:
    git: {url: SERVER/live, ref: main, path: stacks, interval: 2s}
  template:
    variablesFrom: [{secretRef: {name: variables}}]
    policy:
      commands: ['! grep -q "0\.0\.0\.0/0"']
