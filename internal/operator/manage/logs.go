package manage

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/runner/protocol"
)

const pollInterval = 500 * time.Millisecond

// PlanText reads the text that a plan's textName names.
func (c *Client) PlanText(ctx context.Context, namespace, name string) (string, error) {
	stored, err := c.yuba.PlanTexts(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("reading the plan's text: %w", err)
	}
	return stored.Text, nil
}

// PlanOf reads the plan of a Run, or of a Stack's newest Run.
func (c *Client) PlanOf(ctx context.Context, t Target) (_ string, err error) {
	switch t.Kind {
	case KindProject:
		return "", fmt.Errorf("name a Stack or a Run. `yuba approve %s` shows the plan of a whole Project", t.Name)
	case KindStack:
		if t, err = c.NewestRun(ctx, t); err != nil {
			return "", err
		}
	}
	run, err := c.yuba.Runs(t.Namespace).Get(ctx, t.Name, metav1.GetOptions{})
	switch {
	case err != nil:
		return "", err
	case run.Status.Plan == nil:
		return "", fmt.Errorf("%s has made no plan", t)
	case run.Status.Plan.TextName == "":
		return "Plan: " + run.Status.Plan.Summary, nil
	}
	return c.PlanText(ctx, t.Namespace, run.Status.Plan.TextName)
}

// NewestRun gives the Run that a Stack has under way, or else the one that ended last.
func (c *Client) NewestRun(ctx context.Context, t Target) (Target, error) {
	stack, err := c.yuba.Stacks(t.Namespace).Get(ctx, t.Name, metav1.GetOptions{})
	if err != nil {
		return t, err
	}
	name := cmp.Or(stack.Status.CurrentRun, cmp.Or(stack.Status.LastRun, &v1alpha1.RunRecord{}).Name)
	if name == "" {
		return t, fmt.Errorf("%s has had no Run. %s", t, Printable(OfStack(stack).Message))
	}
	return Target{KindRun, t.Namespace, name}, nil
}

// Logs writes what the pods of a Run printed, oldest first. For a Stack those are its newest Run's,
// and for a Project its own. With follow it goes on until the work ends or waits for a person.
func (c *Client) Logs(ctx context.Context, t Target, follow bool, to io.Writer) (err error) {
	if t.Kind == KindStack {
		if t, err = c.NewestRun(ctx, t); err != nil {
			return err
		}
	}
	shown := map[string]bool{}
	for {
		// Asked first, so that no pod can come and go between the two questions.
		working, summary, err := c.working(ctx, t)
		if err != nil {
			return err
		}
		pods, err := c.startedPods(ctx, t)
		for _, pod := range pods {
			if err == nil && !shown[pod.Name] {
				shown[pod.Name], err = true, c.podLog(ctx, &pod, follow, to)
			}
		}
		switch {
		case err != nil:
			return err
		case follow && working:
		case len(shown) == 0:
			return fmt.Errorf("%s has no pod with a log. %s", t, Printable(summary))
		default:
			return nil
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pollInterval):
		return nil
	}
}

// working reports whether more pods may come by themselves, and how things stand.
func (c *Client) working(ctx context.Context, t Target) (bool, string, error) {
	if t.Kind == KindProject {
		item, err := c.Get(ctx, t)
		return slices.Contains([]string{v1alpha1.ReasonQueued, v1alpha1.ReasonResolvingSource, v1alpha1.ReasonDiscovering, v1alpha1.ReasonPlanning}, item.Reason), item.Message, err
	}
	run, err := c.yuba.Runs(t.Namespace).Get(ctx, t.Name, metav1.GetOptions{})
	if err != nil {
		return false, "", err
	}
	var summary string
	for _, condition := range run.Status.Conditions {
		summary += condition.Message
	}
	waits := run.Status.Phase == v1alpha1.PhaseAwaitingApproval && run.Spec.ApprovedDigest == ""
	return !run.Status.Phase.Final() && !waits, summary, nil
}

func (c *Client) startedPods(ctx context.Context, t Target) ([]corev1.Pod, error) {
	label := map[string]string{KindRun: v1alpha1.LabelRun, KindProject: v1alpha1.LabelProject}[t.Kind]
	list, err := c.core.Pods(t.Namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.Set{label: t.Name}.String()})
	if err != nil {
		return nil, err
	}
	pods := slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		return !slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
			return status.Name == protocol.Container && status.ContainerID != ""
		})
	})
	slices.SortStableFunc(pods, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	return pods, nil
}

func (c *Client) podLog(ctx context.Context, pod *corev1.Pod, follow bool, to io.Writer) error {
	stream, err := c.core.Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: protocol.Container, Follow: follow}).Stream(ctx)
	if err != nil {
		return fmt.Errorf("reading the log of pod %s: %w", pod.Name, err)
	}
	defer stream.Close()
	fmt.Fprintf(to, "== Pod %s\n", pod.Name)
	for lines := bufio.NewReader(stream); ; {
		line, err := lines.ReadString('\n')
		if _, failure := io.WriteString(to, Printable(line)); failure != nil || errors.Is(err, io.EOF) {
			return failure
		} else if err != nil {
			return err
		}
	}
}
