package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/yuba/yuba/internal/operator"
	"github.com/yuba/yuba/internal/operator/install"
	"github.com/yuba/yuba/internal/runner"
	"github.com/yuba/yuba/internal/runner/protocol"
)

func init() { register(newOperatorCommand) }

func newOperatorCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "operator", GroupID: groupPlatform, Args: cobra.NoArgs,
		Short: "Run stacks on Kubernetes",
		Long:  "The operator plans and applies Stacks and Projects in pods, whenever a manifest or its source changes.",
		Example: `  yuba operator install --image registry.example.com/yuba:1.0
  yuba operator manifests > yuba.yaml
  yuba operator convert terraforms.yaml > stacks.yaml`,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newManifestsCommand(a), newInstallCommand(a), newOperatorRunCommand(a), newConvertCommand(a), newMirrorCommand(a), newPodCommand(a))
	return cmd
}

// kubeFlags choose a cluster as kubectl's do.
type kubeFlags struct{ kubeconfig, context string }

func (k *kubeFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&k.kubeconfig, "kubeconfig", "", "read the cluster from `FILE` instead of KUBECONFIG or ~/.kube/config")
	flags.StringVar(&k.context, "context", "", "use the context `NAME` instead of the current one")
}

// load also gives the context's namespace.
func (k *kubeFlags) load() (*rest.Config, string, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = k.kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: k.context})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", errors.New("no cluster is configured. Set KUBECONFIG, or pass --kubeconfig")
	} else if err != nil {
		return nil, "", err
	}
	namespace, _, err := loader.Namespace()
	return config, namespace, err
}

func addCapacityFlags(flags *pflag.FlagSet, maxRuns *int, namespaces *[]string) {
	flags.IntVar(maxRuns, "max-concurrent-runs", install.DefaultMaxRuns, "run at most `N` Jobs of Stacks at once")
	flags.StringSliceVar(namespaces, "watch-namespace", nil, "watch only the namespace `NAME` (repeatable)")
}

func addInstallFlags(flags *pflag.FlagSet, options *install.Options) {
	flags.StringVar(&options.Image, "image", install.DefaultImage, "the image `REF` of the controller and its runners")
	flags.StringVarP(&options.Namespace, "namespace", "n", install.DefaultNamespace, "put the controller in the namespace `NAME`")
	addCapacityFlags(flags, &options.MaxConcurrentRuns, &options.Namespaces)
}

func newManifestsCommand(a *app) *cobra.Command {
	var options install.Options
	cmd := &cobra.Command{
		Use: "manifests", Args: cobra.NoArgs,
		Short:   "Print the manifests that install the operator",
		Example: "  yuba operator manifests --image registry.example.com/yuba:1.0 | kubectl apply -f -",
		RunE: func(*cobra.Command, []string) error {
			manifests, err := install.Manifests(options)
			if err == nil {
				_, err = a.stdout.Write(manifests)
			}
			return err
		},
	}
	addInstallFlags(cmd.Flags(), &options)
	return cmd
}

func newInstallCommand(a *app) *cobra.Command {
	var options install.Options
	var kube kubeFlags
	var wait bool
	cmd := &cobra.Command{
		Use: "install", Args: cobra.NoArgs,
		Short:   "Install or upgrade the operator in the current cluster",
		Example: "  yuba operator install --image registry.example.com/yuba:1.0 --wait",
		RunE: func(cmd *cobra.Command, _ []string) error {
			cluster, _, err := kube.load()
			if err == nil {
				err = install.Apply(cmd.Context(), cluster, options, wait, a.stderr)
			}
			if err == nil {
				fmt.Fprintf(a.stdout, "The operator is installed in namespace %s of %s, with the image %s.\n", options.Namespace, cluster.Host, options.Image)
			}
			return err
		},
	}
	addInstallFlags(cmd.Flags(), &options)
	kube.add(cmd.Flags())
	cmd.Flags().BoolVar(&wait, "wait", false, "return only once the controller is running")
	return cmd
}

func newOperatorRunCommand(a *app) *cobra.Command {
	options := operator.Options{Env: a.env, Log: a.stderr}
	var kube kubeFlags
	cmd := &cobra.Command{
		Use: "run", Args: cobra.NoArgs,
		Short:   "Run the controller",
		Long:    "Runs the controller until it is stopped. The installed Deployment runs this, and it also works outside the cluster.",
		Example: "  yuba operator run --runner-image registry.example.com/yuba:1.0 --watch-namespace infra",
		RunE: func(cmd *cobra.Command, _ []string) error {
			cluster, _, err := kube.load()
			if err != nil {
				return err
			}
			return operator.Run(cmd.Context(), cluster, options)
		},
	}
	flags := cmd.Flags()
	kube.add(flags)
	addCapacityFlags(flags, &options.MaxConcurrentRuns, &options.Namespaces)
	flags.StringVar(&options.RunnerImage, "runner-image", install.DefaultImage, "the image `REF` of the runners")
	flags.StringVar(&options.TofuImage, "tofu-image", install.DefaultTofuImage, "the `REPOSITORY` whose tags podTemplate.tofuVersion picks")
	flags.StringVar(&options.MirrorURL, "provider-mirror", "", "have Jobs take providers from the mirror at `URL`")
	flags.StringVar(&options.WebhookFile, "webhook-file", "", "tell the webhook whose address is in `FILE` what needs a person")
	flags.StringVar(&options.PageURL, "page-url", "", "link to the web page at `URL`")
	flags.StringVar(&options.LeaderNamespace, "leader-election-namespace", "", "elect one of several controllers, with a lease in the namespace `NAME`")
	flags.StringVar(&options.MetricsAddress, "metrics-address", "0", "serve /metrics at `ADDRESS`, such as :8080")
	flags.StringVar(&options.HealthAddress, "health-address", "0", "serve /healthz and /readyz at `ADDRESS`, such as :8081")
	flags.StringVar(&options.ForgeWebhookAddress, "forge-webhook-address", "0", "take forges' webhooks for pull requests at `ADDRESS`, such as :8082")
	return cmd
}

// newPodCommand holds what the controller starts in its pods.
func newPodCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "pod", Hidden: true}
	cmd.AddCommand(&cobra.Command{Use: "run", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		options, err := runner.InPod(a.env, a.stdout)
		if err == nil {
			err = runner.Run(cmd.Context(), options)
		}
		if errors.Is(err, runner.ErrFailed) {
			return exitStatus(1)
		}
		return err
	}}, &cobra.Command{Use: "scripts CONTAINER", Args: cobra.ExactArgs(1), RunE: func(cmd *cobra.Command, args []string) error {
		return runner.ServeScripts(cmd.Context(), protocol.WorkDir, args[0], a.env)
	}}, &cobra.Command{Use: "fetch", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return runner.FetchPullRequest(cmd.Context(), protocol.RequestDir, protocol.PrivateDir, protocol.WorkDir, a.env)
	}}, &cobra.Command{Use: "copy PATH", Args: cobra.ExactArgs(1), RunE: func(_ *cobra.Command, args []string) error {
		return runner.CopySelf(args[0])
	}})
	return cmd
}
