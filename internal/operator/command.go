package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/operator/decide"
	"github.com/yuba/yuba/internal/runner/protocol"
)

// cancelInterval is how soon the deletion of a command's Secret, which cancels it, is noticed.
const cancelInterval = 5 * time.Second

// serveCommand runs the command that the Stack's annotation names, between the Jobs of its Runs.
// It reports whether the Stack is busy with one.
func (p *stackPass) serveCommand(ctx context.Context) (bool, error) {
	if current := p.status.Command; current != nil && current.Finished {
		return true, p.releaseCommand(ctx, current.Name)
	} else if current != nil {
		return true, p.followCommand(ctx, current.Name)
	}
	name := p.stack.Annotations[v1alpha1.AnnotationCommand]
	if name == "" {
		return false, nil
	}
	if p.status.CurrentRun != "" {
		var run v1alpha1.Run
		_, err := p.get(ctx, p.status.CurrentRun, &run)
		if idle := []v1alpha1.Phase{"", v1alpha1.PhasePending, v1alpha1.PhaseAwaitingApproval}; err != nil || !slices.Contains(idle, run.Status.Phase) {
			return false, err
		}
	}
	if secret, _, err := p.readCommand(ctx, name); err != nil {
		return false, err
	} else if secret == nil {
		return true, p.dropCommandAnnotation(ctx, name)
	}
	// The Job starts in the next pass, once the status names it.
	p.status.Command = &v1alpha1.Command{Name: name}
	return true, nil
}

// readCommand gives nil for a Secret that is gone, or is no command for this Stack.
func (p *stackPass) readCommand(ctx context.Context, name string) (*corev1.Secret, *protocol.Command, error) {
	secret, command := &corev1.Secret{}, &protocol.Command{}
	if !decide.IsCommandName(p.name, name) {
		return nil, nil, nil
	}
	if exists, err := p.get(ctx, name, secret); !exists || !p.owns(secret) || protocol.Decode(secret.Data[protocol.CommandKey], command) != nil {
		return nil, nil, err
	}
	return secret, command, nil
}

func (p *stackPass) followCommand(ctx context.Context, name string) error {
	secret, command, err := p.readCommand(ctx, name)
	if err != nil {
		return err
	}
	seen, err := p.look(ctx, name, p.stack.UID)
	if err != nil {
		return err
	}
	p.next.within(cancelInterval)
	switch {
	case seen.unborn() && secret != nil && secret.Data[protocol.ResultKey] == nil:
		problem, err := triage(nil, p.launchCommand(ctx, secret, command))
		if problem == nil || problem.tentative {
			return err
		}
		seen.Message = problem.message
	case seen.unborn():
	case !seen.Over && secret == nil:
		return p.interrupt(ctx, seen)
	case !seen.Over:
		return nil
	default:
		if err := p.recordCommand(ctx, seen, command); err != nil {
			return err
		}
	}
	if secret != nil && secret.Data[protocol.ResultKey] == nil {
		if secret.Data[protocol.ResultKey], err = protocol.Encode(protocol.Result{Error: clip(seen.Message, 4000)}); err == nil {
			err = client.IgnoreNotFound(p.api.Update(ctx, secret))
		}
	}
	p.status.Command.Finished = err == nil
	return err
}

func (p *stackPass) launchCommand(ctx context.Context, secret *corev1.Secret, command *protocol.Command) error {
	if err := command.Check(); err != nil {
		return stalled(v1alpha1.ReasonInvalidSpec, "%v", err)
	}
	if recovery := p.status.Recovery; recovery != nil && len(recovery.RescuedSecrets) > 0 && command.Writes() {
		_, risk := decide.Risk(recovery)
		return stalled(v1alpha1.ReasonStateRescued, "Nothing was changed. %s", risk)
	}
	// A command needs no dependency to be Ready, and no input that has gone missing since the last Job.
	from, err := p.resolveForDestroy(ctx)
	if err != nil {
		return err
	}
	job := p.newLaunch(secret.Name, protocol.StepCommand, ownerReference(kindStack, p.stack), from)
	request := &job.request
	if request.Revision, err = p.revision(ctx, from); err != nil {
		return err
	}
	request.Stack, request.Run, request.Command, request.Key = p.name, secret.Name, command, command.Key
	request.PartsOwner = []metav1.OwnerReference{{APIVersion: "v1", Kind: kindSecret, Name: secret.Name, UID: secret.UID}}
	request.Secrets, request.EndedPods = append(request.Secrets, p.memory.Secrets...), p.status.EndedPods
	job.rules = append(job.rules, partsRule(protocol.Parts{Run: secret.Name, Kind: protocol.InputParts}, protocol.Parts{Run: secret.Name, Kind: protocol.OutputParts}))
	if err := cmp.Or(p.grantLinked(ctx, job, p.stack, false), p.grantState(ctx, job, from.spec.Backend)); err != nil {
		return err
	}
	return p.start(ctx, job)
}

// recordCommand takes in what a command did. It is nil if it was cancelled.
func (p *stackPass) recordCommand(ctx context.Context, seen *sighting, command *protocol.Command) error {
	report := cmp.Or(seen.Report, &protocol.Report{})
	if !report.Finished {
		if err := p.interrupt(ctx, seen); err != nil {
			return err
		}
		if seen.Proven && report.Pod != "" {
			decide.NoteEnded(p.status, report.Pod)
		}
	}
	if command != nil && command.Check() == nil {
		outcome := map[bool]string{true: "succeeded", false: "failed"}[seen.Reason == ""]
		p.events.Eventf(p.stack, nil, corev1.EventTypeNormal, "CommandRan", "Command", "%s", fmt.Sprintf("`%s` %s in Job %s", command.Name(), outcome, seen.name))
	}
	state := report.State
	if state == nil && report.Finished {
		return nil
	}
	if pushed := command != nil && seen.Reason == "" && command.Name() == "state push"; state != nil && (pushed || decide.Follows(state, p.status.State)) {
		p.status.State, p.memory.Contents = state, report.Contents
		if p.memory.Outputs != nil && report.Outputs != nil {
			p.memory.Outputs = report.Outputs
		}
		if err := p.remember(ctx, p.memory); err != nil && !refused(err) {
			return err
		}
	}
	if p.status.CurrentRun == "" {
		return nil
	}
	// A plan of the state as it was must not be approved.
	return p.discard(ctx, p.status.CurrentRun, &v1alpha1.Run{})
}

func (p *stackPass) releaseCommand(ctx context.Context, name string) error {
	err := errors.Join(p.discard(ctx, name, &batchv1.Job{}), p.release(ctx, name, p.stack.UID))
	if err == nil {
		err = p.dropCommandAnnotation(ctx, name)
	}
	if err == nil {
		p.status.Command = nil
	}
	return err
}

func (p *stackPass) dropCommandAnnotation(ctx context.Context, name string) error {
	if p.stack.Annotations[v1alpha1.AnnotationCommand] != name {
		return nil
	}
	before := p.stack.DeepCopy()
	delete(p.stack.Annotations, v1alpha1.AnnotationCommand)
	return p.api.Patch(ctx, p.stack, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
