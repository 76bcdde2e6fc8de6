package cli

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/yuba/yuba/internal/cluster"
	"github.com/yuba/yuba/internal/cluster/aws"
	"github.com/yuba/yuba/internal/fsutil"
)

func init() { registerClusterKind(newAWSKind) }

func newAWSKind(a *app) clusterKind {
	var kubecfn string
	var upgrade aws.UpgradeOptions
	kind := aws.Kind{UpgradeOptions: &upgrade, Kubecfn: func() string {
		if kubecfn == "" {
			return ""
		}
		return fsutil.Abs(a.dir, kubecfn)
	}}
	command := func(action func(context.Context, cluster.Host, *cluster.File) error, cmd *cobra.Command) *cobra.Command {
		cmd.Args = cobra.MaximumNArgs(1)
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			file, err := a.loadCluster(args, kind)
			if err != nil {
				return err
			}
			return action(cmd.Context(), a.clusterHost(), file)
		}
		return cmd
	}
	var port uint16
	var out string
	tunnel := command(func(ctx context.Context, host cluster.Host, file *cluster.File) error {
		return kind.Tunnel(ctx, host, file, port, out)
	}, &cobra.Command{
		Use:   "tunnel [DIR] --out FILE",
		Short: "Reach a private API through Session Manager (aws)",
		Long: `Write an administrator's kubeconfig for a local port, and forward that port to a control plane
until you press Ctrl-C. It needs the AWS CLI and its Session Manager plugin.`,
		Example: "  yuba cluster tunnel prod --out kubeconfig",
	})
	tunnel.Flags().Uint16Var(&port, "port", 16443, "the local `PORT`")
	tunnel.Flags().StringVar(&out, "out", "", "write the kubeconfig to `FILE`, replacing what is there")
	_ = tunnel.MarkFlagRequired("out")
	return clusterKind{
		kind:        kind,
		summary:     "kubeadm on EC2, in three zones, with a control plane that heals itself",
		beforeApply: []string{"yuba cluster pin"},
		flags: func(command string, flags *pflag.FlagSet) {
			switch command {
			case "upgrade":
				flags.BoolVar(&upgrade.NoSurge, "no-surge", false, "end each node before its replacement starts")
				flags.BoolVar(&upgrade.Force, "force", false, "also evict pods that no controller would make again")
			case "new":
				flags.StringVar(&kubecfn, "from-kubecfn", "", "start from the kubecfn parameters in `FILE`")
			}
		},
		commands: []*cobra.Command{
			tunnel,
			command(kind.Pin, &cobra.Command{
				Use:   "pin [DIR]",
				Short: "Record the checksums of what the nodes download (aws)",
				Long: `Download everything that the nodes will, and record its checksums in cluster.lock.json.

Nodes refuse whatever differs. Run it for a new cluster, and after changing the Kubernetes
version, the architecture or downloads. The agent is this yuba, or on another platform the
yuba-linux-ARCH beside it, unless downloads.yuba is set.`,
				Example: "  yuba cluster pin prod",
			}),
			command(kind.Snapshots, &cobra.Command{
				Use:     "snapshots [DIR]",
				Short:   "List the etcd snapshots in the cluster's bucket (aws)",
				Example: "  yuba cluster snapshots prod\n  yuba cluster restore prod --from latest",
			}),
			command(kind.Leftovers, &cobra.Command{
				Use:   "leftovers [DIR]",
				Short: "Name the load balancers and volumes that Kubernetes made (aws)",
				Long: `Name the load balancers, security groups and volumes that Kubernetes made, which no stack
will destroy. It deletes nothing, and fails if any of them would block the network's destruction.`,
				Example: "  yuba cluster leftovers prod",
			}),
		},
	}
}
