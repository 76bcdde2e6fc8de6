package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/yuba/yuba/internal/operator/approve"
)

func init() {
	register(newApproveCommand)
	register(newRejectCommand)
}

func newApproveCommand(a *app) *cobra.Command {
	return decisionCommand(a, approve.Approve, &cobra.Command{
		Use:   "approve NAME",
		Short: "Show a plan that waits in the cluster, and approve it",
		Long: `Shows a plan that awaits approval, asks, and approves that plan by its digest, in your name.
NAME is a Project, whose waiting Change is meant, or a Change, a Stack or a Run. A Change is
approved as a whole, also when NAME is one of its Stacks.`,
		Example: `  yuba approve prod
  yuba approve stack/network --namespace infra
  yuba approve prod --digest sha256:9f86... -auto-approve   only if it is still the plan that was reviewed`,
	})
}

func newRejectCommand(a *app) *cobra.Command {
	return decisionCommand(a, approve.Reject, &cobra.Command{
		Use:   "reject NAME",
		Short: "Show a plan that waits in the cluster, and decline it",
		Long: `Shows a plan that awaits approval, asks, and declines that plan by its digest, in your name.
NAME is as for approve. Nothing is planned again until there is a new commit, an input changes
or someone runs yuba reconcile.`,
		Example: `  yuba reject prod`,
	})
}

func decisionCommand(a *app, verdict approve.Verdict, cmd *cobra.Command) *cobra.Command {
	var kube kubeFlags
	var namespace, digest string
	question, done := "Apply this plan?", "approved"
	if verdict == approve.Reject {
		question, done = "Reject this plan?", "rejected"
	}
	cmd.GroupID, cmd.Args = groupPlatform, cobra.ExactArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cluster, current, err := kube.load()
		if err != nil {
			return err
		}
		review, err := approve.Open(cmd.Context(), cluster, cmp.Or(namespace, current), args[0], digest)
		if err != nil {
			return err
		}
		review.Show(a.stdout)
		if agreed, err := a.confirm(cmd.Context(), question); err != nil || !agreed {
			return cmp.Or(err, errors.New("the plan was not "+done+", and still waits"))
		}
		switch missing, err := approve.Decide(cmd.Context(), cluster, review.Target, verdict); {
		case err != nil:
			return err
		case verdict == approve.Reject:
			fmt.Fprintf(a.stdout, "Rejected %s %s. Nothing of it is applied.\n", review.Kind, review.Name)
		case missing > 0:
			fmt.Fprintf(a.stdout, "Approved %s %s. It waits for %d more.\n", review.Kind, review.Name, missing)
		default:
			fmt.Fprintf(a.stdout, "Approved %s %s. Follow it with: kubectl get --namespace %s --watch %s %[2]s\n", review.Kind, review.Name, review.Namespace, strings.ToLower(review.Kind))
		}
		return nil
	}
	kube.add(cmd.Flags())
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "", "look in the namespace `NAME` instead of the context's")
	cmd.Flags().StringVar(&digest, "digest", "", "refuse unless the plan has this `DIGEST`")
	return cmd
}
