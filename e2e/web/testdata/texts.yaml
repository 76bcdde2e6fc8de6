apiVersion: yuba.dev/v1alpha1
kind: PlanText
metadata: {namespace: shop, name: replacement}
destroys: [{address: "aws_db_instance.main[\"MARKUP\"]", actions: [delete, create]}]
denial: "FAIL: the cache is open to the world. MARKUP"
text: |2
    # aws_db_instance.main must be replaced
  -/+ resource "aws_db_instance" "main" {
        ~ engine = "mysql" -> "MARKUP" # forces replacement
      }
