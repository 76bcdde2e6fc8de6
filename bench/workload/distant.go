package workload

import (
	"fmt"
	"strings"
)

// Bucket holds the distant workload's states.
const Bucket = "states"

const (
	environments = 4
	// ConfigMaps lie in two chains, which a refresh must read in turn.
	ConfigMaps = 11
)

// distantParts are, in each environment, a chain of four stacks and then the services.
func (w Workload) distantParts() (parts []Part) {
	for environment := range environments {
		upstream := ""
		add := func(name string) string {
			name = fmt.Sprintf("env%d-%s", environment, name)
			parts = append(parts, Part{name, upstream, Distant, ConfigMaps + 1})
			return name
		}
		for _, layer := range []string{"network", "cluster", "data", "platform"} {
			upstream = add(layer)
		}
		for i := range w.Services {
			add(fmt.Sprint("svc", i))
		}
	}
	return parts
}

const distantRoot = `terraform { source = "${get_repo_root()}/modules//app" }
inputs = { name = basename(get_terragrunt_dir()) }
remote_state {
  backend  = "s3"
  generate = { path = "backend.tf", if_exists = "overwrite_terragrunt" }
  config = {
    bucket       = "` + Bucket + `"
    key          = "${path_relative_to_include()}.tfstate"
    region       = "us-east-1"
    use_lockfile = true

    use_path_style              = true
    skip_credentials_validation = true
    skip_metadata_api_check     = true
    skip_requesting_account_id  = true
  }
}
`

const distantModule = `provider "kubernetes" {}
variable "name" {}
variable "upstream" { default = "none" }
resource "kubernetes_namespace_v1" "app" {
  metadata { name = var.name }
}
variable "edition" { default = "" }
output "id" { value = "${kubernetes_namespace_v1.app.metadata[0].uid}${var.edition}" }
`

// NewOutput edits the distant workload so that the output of one root stack changes.
func NewOutput(edition string) Files {
	return Files{"stacks/env0-network/terragrunt.hcl": includeRoot + fmt.Sprintf("inputs = { edition = %q }\n", edition)}
}

func (w Workload) distantStacks() Files {
	var module strings.Builder
	module.WriteString(distantModule)
	for i := range ConfigMaps {
		namespace := "kubernetes_namespace_v1.app.metadata[0].name"
		if i >= 2 {
			namespace = fmt.Sprintf("kubernetes_config_map_v1.c%d.metadata[0].namespace", i-2)
		}
		fmt.Fprintf(&module, "resource \"kubernetes_config_map_v1\" \"c%d\" {\n  data = { upstream = var.upstream }\n"+
			"  metadata {\n    name      = \"c%[1]d\"\n    namespace = %s\n  }\n}\n", i, namespace)
	}
	files := Files{".gitignore": common()[".gitignore"], "root.hcl": distantRoot, "modules/app/main.tf": module.String()}
	for _, part := range w.Parts() {
		config := includeRoot
		if part.Upstream != "" {
			config += fmt.Sprintf("dependency \"upstream\" { config_path = \"../%s\" }\ninputs = { upstream = dependency.upstream.outputs.id }\n", part.Upstream)
		}
		files["stacks/"+part.Name+"/terragrunt.hcl"] = config
	}
	return files
}
