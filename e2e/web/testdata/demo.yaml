apiVersion: yuba.dev/v1alpha1
kind: Stack
metadata: {name: dns}
spec:
  approval: Auto
  source:
    inline:
      main.tf: |
        resource "terraform_data" "zone" { input = "example.com" }
        output "name_servers" { value = ["ns1.example.com", "ns2.example.com"] }
---
apiVersion: yuba.dev/v1alpha1
kind: Stack
metadata: {name: backups}
spec:
  source:
    inline:
      main.tf: |
        resource "terraform_data" "bucket" { input = var.region }
