package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/operator/decide"
	"github.com/yuba/yuba/internal/runner/protocol"
)

// previewController plans the Changes of pull requests. It starts their Jobs itself, so no Stack ever hears of them.
type previewController struct {
	*cluster
	// slots are apart from those of Stacks, so that pull requests cannot hold up an apply. A Change takes one.
	slots *slots
}

// previewJobs is how many Jobs one pull request runs at once.
const previewJobs = 4

// previewPass is one reconciliation of one such Change.
type previewPass struct {
	scope
	change  *v1alpha1.ProjectChange
	project *v1alpha1.Project
	memory  *memory
	next    alarm
	// running counts the Jobs that this pass has found or started, and detail is what one of them waits for.
	running int
	detail  string
}

func watchPreviews(mgr manager.Manager, shared *cluster) error {
	wakes := &waker{}
	return builder.ControllerManagedBy(mgr).Named("preview").For(&v1alpha1.ProjectChange{}).WithOptions(controllerOptions()).WatchesRawSource(wakes).
		WatchesMetadata(&batchv1.Job{}, byLabel(v1alpha1.LabelChange)).
		WatchesMetadata(&corev1.Pod{}, byLabel(v1alpha1.LabelChange)).
		Complete(&previewController{shared, newSlots(max(1, shared.MaxConcurrentRuns/previewJobs), wakes.wake)})
}

func (c *cluster) changeScope(namespace, name string) scope {
	return scope{c, namespace, v1alpha1.LabelChange, name, "yuba-change-"}
}

func (c *previewController) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	p := &previewPass{scope: c.changeScope(request.Namespace, request.Name), change: &v1alpha1.ProjectChange{}}
	if c.cached.Get(ctx, request.NamespacedName, p.change) == nil && p.change.Spec.PullRequest == nil {
		return reconcile.Result{}, nil
	}
	p.change = &v1alpha1.ProjectChange{}
	exists, err := p.get(ctx, p.name, p.change)
	held := slices.Contains(p.change.Finalizers, v1alpha1.Finalizer)
	switch {
	case err != nil:
		return p.next.result(err)
	case !exists || p.change.Spec.PullRequest == nil || p.change.DeletionTimestamp != nil || p.change.Status.Phase.Final():
		if c.slots.release(request.NamespacedName); held {
			err = p.cleanUp(ctx)
		}
		return p.next.result(err)
	case !held:
		return p.next.result(p.addFinalizer(ctx, p.change))
	}
	before := p.change.Status.DeepCopy()
	if c.slots.acquire(request.NamespacedName) {
		var problem *standing
		if problem, err = triage(nil, p.advance(ctx)); problem != nil {
			setChangePhase(p.change, v1alpha1.ChangeFailed, problem.reason, problem.message)
			err = nil
		}
	} else if before.Phase == "" {
		setChangePhase(p.change, v1alpha1.ChangePlanning, v1alpha1.ReasonQueued, "Waiting for the plans of other pull requests to end")
	}
	failure := p.saveChange(ctx, p.change, before)
	if apierrors.IsInvalid(failure) || apierrors.IsRequestEntityTooLargeError(failure) {
		// The pull request's code can write any report, and must not keep its slot by one that cannot be stored.
		p.change.Status = *before.DeepCopy()
		setChangePhase(p.change, v1alpha1.ChangeFailed, v1alpha1.ReasonRunFailed, "What the Jobs reported does not fit a Change")
		failure = p.saveChange(ctx, p.change, before)
	}
	return p.next.result(cmp.Or(err, failure))
}

func (p *previewPass) findJob() string { return decide.Shorten(p.name, 42) + "-find" }

func (p *previewPass) planName(index int) string {
	return fmt.Sprintf("%s-%d", decide.Shorten(p.name, 42), index)
}

func (p *previewPass) planJob(index int) string { return p.planName(index) + "-plan" }

func (p *previewPass) advance(ctx context.Context) (err error) {
	p.project = &v1alpha1.Project{}
	if exists, err := p.get(ctx, p.change.Spec.Project, p.project); !exists {
		return cmp.Or(err, error(stalled(v1alpha1.ReasonInputMissing, "Project %s does not exist", p.change.Spec.Project)))
	}
	p.project = previewProject(p.project)
	if p.memory, err = p.recallOrBegin(ctx); err != nil {
		return err
	}
	if p.memory.Found == nil {
		if err := p.find(ctx); err != nil || p.memory.Found == nil {
			return err
		}
	}
	stacks, err := p.compose(ctx)
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	_, err = roll(p.change, func(step decide.Step) (bool, error) {
		if seen[step.Stack.Name] {
			return false, nil
		}
		seen[step.Stack.Name] = true
		return p.plan(ctx, step, stacks[step.Stack.Path])
	})
	if outcome := outcomeOf(p.change); p.detail != "" && !p.change.Status.Phase.Final() {
		outcome.Message += ". " + p.detail
	}
	return err
}

// find searches the merged commit for its stacks, and for those that it affects.
func (p *previewPass) find(ctx context.Context) error {
	seen, err := p.job(ctx, p.findJob(), "", func() (*launch, error) {
		inputs, err := p.resolve(ctx, discoverySpec(p.project))
		if err != nil {
			return nil, err
		}
		job := p.newLaunch(p.findJob(), protocol.StepDiscover, ownerReference(v1alpha1.KindChange, p.change), inputs)
		job.request.Base = p.change.Spec.PullRequest.Base
		return job, nil
	})
	switch {
	case err != nil:
		return err
	case seen == nil:
		setChangePhase(p.change, v1alpha1.ChangePlanning, v1alpha1.ReasonDiscovering, "Job "+p.findJob()+" is finding the stacks. "+p.detail)
		return nil
	case seen.Reason != "":
		return stalled(v1alpha1.ReasonDiscoveryFailed, "Cannot find the stacks. %s", seen.Message)
	case len(seen.Report.BrokenStackFiles) > 0:
		return stalled(v1alpha1.ReasonDiscoveryFailed, "%s", describeBroken(seen.Report.BrokenStackFiles))
	}
	p.memory.Found = &found{Source: seen.Report.Source, Base: seen.Report.Base, Revision: p.change.Spec.Revision, Stacks: seen.Report.Stacks}
	return p.remember(ctx, p.memory)
}

// compose gives the Stacks that the Project would have after the merge, by folder. The first time, it lists those that the Change takes.
func (p *previewPass) compose(ctx context.Context) (map[string]*v1alpha1.Stack, error) {
	existing, err := p.stacksBy(ctx, p.namespace, byOwner, p.project.Name)
	if err != nil {
		return nil, err
	}
	found := p.memory.Found
	wanted, err := decide.ProjectStacks(p.project, found.Base, found.Revision, found.Stacks, existing)
	if err != nil {
		return nil, stalled(v1alpha1.ReasonInvalidSpec, "%v", err)
	}
	stacks := map[string]*v1alpha1.Stack{}
	for _, stack := range wanted {
		if err := p.refuseTakenName(ctx, p.project.Name, stack); err != nil {
			return nil, err
		}
		stacks[decide.PathOf(stack)] = stack
	}
	if status := &p.change.Status; status.Stacks == nil {
		var candidates []decide.Candidate
		for _, seen := range found.Stacks {
			if stacks[seen.Path] == nil {
				return nil, stalled(v1alpha1.ReasonDiscoveryFailed, "The search reported %q, which is not a stack's folder", seen.Path)
			}
			// A stack that was never applied has outputs only in its plan.
			inputs := v1alpha1.InputsStatus{Pending: seen.Affected || stacks[seen.Path].Status.State == nil, Held: seen.Problem}
			candidates = append(candidates, decide.Candidate{Stack: stacks[seen.Path], Inputs: inputs, ReadsOutside: seen.ReadsOutside})
		}
		status.Stacks, _ = decide.Compose(candidates)
		for _, stack := range wanted {
			if stack.Labels[v1alpha1.LabelVanished] != "" && !slices.Contains(p.project.Status.Vanished, stack.Name) {
				status.Removed = append(status.Removed, decide.PathOf(stack))
			}
		}
	}
	return stacks, nil
}

// plan sees to the Job of one stack, and records its result if it has one.
func (p *previewPass) plan(ctx context.Context, step decide.Step, stack *v1alpha1.Stack) (ended bool, err error) {
	index := slices.IndexFunc(p.change.Status.Stacks, func(listed v1alpha1.ChangeStack) bool { return listed.Name == step.Stack.Name })
	name, owner := p.planName(index), ownerReference(v1alpha1.KindChange, p.change)
	if p.running >= previewJobs && step.Stack.Job == "" {
		return false, nil
	}
	step.Stack.Job = p.planJob(index)
	seen, err := p.job(ctx, step.Stack.Job, stack.Name, func() (*launch, error) {
		inputs, err := p.stackScope(p.namespace, stack.Name).resolve(ctx, &stack.Spec, withoutOutputs(&stack.Spec))
		if err != nil {
			return nil, err
		}
		job := p.newLaunch(step.Stack.Job, protocol.StepPlan, owner, inputs)
		job.request.Stack, job.request.InChange, job.request.Key = stack.Name, true, p.memory.mac("gateway", name)
		job.request.State = *cmp.Or(stack.Status.State, &v1alpha1.StateRecord{})
		if state := job.request.Inputs.StateSecret; state != nil {
			job.rules = stateRules(*state, false)
		}
		job.request.Preview = &protocol.Preview{}
		if err := p.grantLinked(ctx, job, stack, false); err != nil {
			return nil, err
		}
		return job, p.passOnUpstream(ctx, step.Upstream, step.After, &job.request)
	})
	if seen != nil && seen.Reason == "" && seen.Report.Plan != nil {
		err = p.keepPlan(ctx, name, owner, seen.Report.Plan, seen.Report)
	}
	var result v1alpha1.StepResult
	var plan *v1alpha1.Plan
	switch problem, err := triage(nil, err); {
	case problem != nil:
		result.Reason, result.Error = v1alpha1.ReasonNotStarted, problem.message
	case seen == nil || err != nil:
		return false, err
	case seen.Reason != "" || seen.Report.Plan == nil:
		result.Reason, result.Error = cmp.Or(seen.Reason, v1alpha1.ReasonRunFailed), cmp.Or(seen.Message, "The runner reported no plan")
	default:
		plan = seen.Report.Plan
		if result = effectOf(plan, seen.Report.Effect); plan.Policy == v1alpha1.PolicyDenied {
			result.Reason, result.Error = v1alpha1.ReasonPolicyDenied, cmp.Or(seen.Report.Denial, "A policy denied the plan")
		}
	}
	endStep(p.change, step, result, plan)
	return true, nil
}

// job starts a Job unless it has been, and gives it once it is over. Stack is empty for the search.
func (p *previewPass) job(ctx context.Context, name, stack string, prepare func() (*launch, error)) (*sighting, error) {
	seen, err := p.look(ctx, name, p.change.UID)
	switch {
	case err != nil:
		return nil, err
	case seen.unborn():
		job, err := prepare()
		if err != nil {
			return nil, err
		}
		job.request.Revision, job.request.Preview = p.change.Spec.Revision, &protocol.Preview{Base: p.change.Spec.PullRequest.Base}
		if err := p.confine(ctx, p.project.Name, job); err != nil {
			return nil, err
		}
		p.running++
		return nil, p.start(ctx, job)
	case !seen.Over:
		p.running++
		p.detail = cmp.Or(p.detail, seen.Message)
		p.next.within(seen.Wait)
		return nil, nil
	}
	if err := p.hideWithheld(ctx, p.project.Name, stack, seen); err != nil {
		return nil, err
	}
	return seen, nil
}

// cleanUp takes back all that the Jobs were given. Those that are over stay for their logs, as long as the Change does.
func (p *previewPass) cleanUp(ctx context.Context) error {
	var secrets corev1.SecretList
	if err := p.api.List(ctx, &secrets, client.InNamespace(p.namespace), client.MatchingLabels{v1alpha1.LabelChange: p.name, labelOwnerUID: string(p.change.UID)}); err != nil {
		return err
	}
	stopped := map[string]bool{}
	for _, secret := range secrets.Items {
		// A Job's code can take the labels off its report, but not off its request.
		if job := secret.Labels[labelJob]; !stopped[job] && (secret.Name == protocol.ReportName(job) || secret.Name == requestName(job)) {
			stopped[job] = true
			if err := p.stop(ctx, job, p.change.UID); err != nil {
				return err
			}
		}
	}
	if err := p.forget(ctx); err != nil {
		return err
	}
	return p.dropFinalizer(ctx, p.change)
}

// stop does not wait for the pod, which has no state to save.
func (p *previewPass) stop(ctx context.Context, job string, owner types.UID) error {
	seen, err := p.look(ctx, job, owner)
	if err == nil && (!seen.Over || seen.Report == nil || !seen.Report.Finished) {
		err = p.interrupt(ctx, seen)
	}
	return errors.Join(err, p.release(ctx, job, owner))
}
