package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/yuba/yuba/internal/runner/mirror"
)

func newMirrorCommand(a *app) *cobra.Command {
	served := &mirror.Mirror{Upstreams: mirror.Registries(), Log: a.stderr}
	var address, size string
	var upstreams map[string]string
	cmd := &cobra.Command{
		Use: "mirror", Args: cobra.NoArgs,
		Short:   "Serve providers to the operator's Jobs",
		Long:    "Fetches providers from the public registries once, and serves them until it is stopped. The chart runs this if providerMirror.enabled is set.",
		Example: "  yuba operator mirror --dir /providers --listen :8080",
		RunE: func(cmd *cobra.Command, _ []string) error {
			limit, err := resource.ParseQuantity(size)
			if served.MaxBytes = limit.Value(); err != nil || served.MaxBytes < 1 {
				return fmt.Errorf("--max-size %s is not a size such as 8Gi", size)
			}
			for host, upstream := range upstreams {
				if served.Upstreams[host] == "" {
					return fmt.Errorf("--upstream %s: only registry.opentofu.org and registry.terraform.io are mirrored", host)
				}
				served.Upstreams[host] = upstream
			}
			served.Dir = a.path(served.Dir)
			if err := os.MkdirAll(served.Dir, 0o700); err != nil {
				return err
			}
			server := &http.Server{Addr: address, Handler: served.Handler(), ReadHeaderTimeout: time.Minute}
			defer context.AfterFunc(cmd.Context(), func() { server.Close() })()
			if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&served.Dir, "dir", "", "keep the providers in `DIR`")
	flags.StringVar(&address, "listen", "127.0.0.1:8080", "serve at `ADDRESS`")
	flags.StringVar(&size, "max-size", "8Gi", "keep at most `SIZE`, and drop what was used longest ago")
	flags.Var((*assignments)(&upstreams), "upstream", "fetch a registry's providers from another address of its API")
	_ = cmd.MarkFlagRequired("dir")
	return cmd
}
