package module

import (
	"slices"
	"strings"
)

// readers are the providers whose data sources are known to only read.
var readers = []string{
	"terraform", "aws", "awscc", "azapi", "azuread", "azurerm", "google", "google-beta", "oci", "alicloud", "digitalocean", "hcloud", "linode", "openstack", "vsphere",
	"kubernetes", "kubectl", "helm", "cloudflare", "tailscale", "github", "gitlab", "datadog", "grafana", "pagerduty", "okta", "auth0",
	"cloudinit", "dns", "local", "null", "random", "sops", "template", "time", "tls",
}

// actingTypes are parts of the names of types that run a program or a function even to be read.
var actingTypes = []string{"command", "script", "shell", "exec", "external", "invocation", "playbook", "action"}

// MayRunPrograms reports whether a plan of the code may do more than read: run a program, write a file or open a tunnel.
// It errs towards true. A provider's helper for signing in does not count.
func (t *Tree) MayRunPrograms() bool {
	seen := map[*Module]bool{}
	for _, m := range t.Modules {
		if !seen[m] && slices.ContainsFunc(m.Blocks, m.mayRunPrograms) {
			return true
		}
		seen[m] = true
	}
	return len(t.Missing) > 0
}

func (m *Module) mayRunPrograms(b *Block) bool {
	switch b.Type {
	case "ephemeral":
		return true
	case "check":
		return slices.ContainsFunc(b.Blocks, m.mayRunPrograms)
	case "resource", "data":
		if len(b.Labels) == 0 {
			return true
		}
		provider, _, _ := strings.Cut(b.ProviderName(), ".")
		known := slices.Contains(readers, m.providerType(provider))
		named := slices.ContainsFunc(strings.Split(b.Labels[0], "_"), func(word string) bool { return slices.Contains(actingTypes, word) })
		renders := b.Attributes["postrender"] != nil || slices.ContainsFunc(b.Blocks, func(nested *Block) bool { return nested.Type == "postrender" || nested.Name() == "postrender" })
		// To refresh a resource is to read it, unless that is what its program is for.
		return renders || b.Type == "data" && (named || !known) || named && !known
	}
	return false
}

// HasChecks reports whether the code has check blocks, which an apply evaluates again.
func (t *Tree) HasChecks() bool {
	for _, m := range t.Modules {
		if len(m.All("check")) > 0 {
			return true
		}
	}
	return false
}
