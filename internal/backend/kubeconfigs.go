package backend

import "github.com/yuba/yuba/internal/proc"

// Kubeconfigs lists the files that a kubernetes backend reads when tofu runs in workDir.
func (b Backend) Kubeconfigs(workDir string, env proc.Env) []string {
	return (&settings{backend: b, env: env, workDir: workDir}).kubeconfigPaths()
}
