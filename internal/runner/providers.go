package runner

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/yuba/yuba/internal/runner/mirror"
)

// useMirror has tofu take providers from the operator's mirror. The settings go where tofu reads
// them besides any of the user's own. If the mirror cannot be had, the registries serve as before.
func (r *runner) useMirror(ctx context.Context) {
	address := r.Env[mirror.Variable]
	if address == "" || r.Env["TF_CLI_CONFIG_FILE"] != "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address+"/healthz", nil)
	if err == nil {
		var response *http.Response
		if response, err = http.DefaultClient.Do(request); err == nil {
			if response.Body.Close(); response.StatusCode != http.StatusOK {
				err = errors.New("it answered " + response.Status)
			}
		}
	}
	if err == nil {
		err = writeWithin(r.Env["HOME"], ".terraform.d/yuba-mirror.tfrc", []byte(mirror.Settings(address)))
	}
	if err != nil {
		r.say("Warning: the provider mirror is not used: %v", err)
	}
}
