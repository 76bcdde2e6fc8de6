package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/yuba/yuba/internal/web"
	"github.com/yuba/yuba/internal/web/signin"
)

func init() { register(newUICommand) }

func newUICommand(a *app) *cobra.Command {
	var kube kubeFlags
	var team signin.Options
	options := web.Options{Log: a.stderr}
	cmd := &cobra.Command{
		Use: "ui", GroupID: groupPlatform, Args: cobra.NoArgs,
		Short: "Serve a web page of the cluster's Projects, Changes and Stacks",
		Long: `Serves the operator's web page on loopback, with your kubeconfig, and prints its address.
With --url and the --oidc flags it serves a team instead: people sign in, and the cluster is asked
in each one's own name. The Helm chart sets that up.`,
		Example: `  yuba ui
  yuba ui --listen 127.0.0.1:9000 --context prod --namespace infra`,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if options.Cluster, options.OwnNamespace, err = kube.load(); err != nil {
				return err
			}
			cmd.Flags().Visit(func(flag *pflag.Flag) {
				if flag.Name == "url" || strings.HasPrefix(flag.Name, "oidc-") {
					options.SignIn = &team
				}
			})
			return web.Serve(cmd.Context(), options, func(address string) { fmt.Fprintln(a.stdout, address) })
		},
	}
	flags := cmd.Flags()
	kube.add(flags)
	flags.StringVar(&options.Address, "listen", "", "serve at `ADDRESS` instead of "+web.DefaultAddress+" or, if that is taken, a free port")
	flags.StringSliceVarP(&options.Namespaces, "namespace", "n", nil, "list only the namespace `NAME` (repeatable)")
	flags.StringVar(&team.URL, "url", "", "the `URL` at which the team opens the page")
	flags.StringVar(&team.Issuer, "oidc-issuer", "", "the `URL` of the OpenID Connect provider")
	flags.StringVar(&team.ClientID, "oidc-client-id", "", "the page's `ID` at the provider")
	flags.StringVar(&team.ClientSecretFile, "oidc-client-secret-file", "", "read the page's secret from `FILE`")
	flags.StringArrayVar(&team.Scopes, "oidc-scope", []string{"email", "profile"}, "ask for `SCOPE` besides openid (repeatable)")
	flags.StringVar(&team.UsernameClaim, "oidc-username-claim", "email", "the `CLAIM` that names a user")
	flags.StringVar(&team.GroupsClaim, "oidc-groups-claim", "groups", "the `CLAIM` that lists a user's groups")
	flags.StringArrayVar(&team.Groups, "oidc-group", nil, "let the provider's group `NAME` count (repeatable)")
	flags.StringVar(&team.Prefix, "oidc-prefix", "oidc:", "put `TEXT` before the names of users and groups")
	return cmd
}
