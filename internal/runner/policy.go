package runner

import (
	"maps"
	"os"
	"path/filepath"

	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/run"
)

// policy keeps the commands out of the source's reach. They get the pod's own environment, and a folder
// that is made only once the source's hooks and providers have run.
func (r *runner) policy() run.Policy {
	given := r.request.Inputs.Policy
	if given == nil {
		return run.Policy{}
	}
	env := proc.Env{}
	maps.Copy(env, r.podEnv)
	return run.Policy{Commands: given.Commands, Env: env, Dir: func() (string, error) {
		top, err := os.MkdirTemp(r.WorkDir, "policy")
		if err != nil {
			return "", err
		}
		dir := filepath.Join(top, "files")
		env["HOME"], err = top, os.Mkdir(dir, 0o700)
		for name, content := range given.Files {
			if err == nil {
				err = writeWithin(dir, name, content)
			}
		}
		return dir, err
	}}
}
