package operator

import (
	"cmp"
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/dag"
	"github.com/yuba/yuba/internal/operator/decide"
	"github.com/yuba/yuba/internal/runner/protocol"
)

// stackController looks after each Stack together with its Runs, so no two goroutines ever act on one.
type stackController struct {
	*cluster
	slots   *slots
	commits *poller
	metrics *metrics
	seeded  sync.Once
}

// stackPass is one reconciliation of one Stack.
type stackPass struct {
	scope
	controller *stackController
	key        types.NamespacedName
	stack      *v1alpha1.Stack
	status     *v1alpha1.StackStatus
	memory     *memory
	// goal is nil when obstacle says why there is none.
	goal     *goal
	obstacle *standing
	next     alarm
	// needsSlot says that a Job is running or waiting to, and released that the Stack has been let go.
	needsSlot, released bool
	// runsAlone says that the current Run is neither a drift check nor part of a Change.
	runsAlone bool
}

// goal is what a Stack should be brought to.
type goal struct {
	decide.Wanted
	*resolved
	revision string
}

func (c *stackController) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	c.seeded.Do(func() { c.countRunningJobs(ctx) })
	p := &stackPass{scope: c.stackScope(request.Namespace, request.Name), controller: c, key: request.NamespacedName, stack: &v1alpha1.Stack{}}
	exists, err := p.get(ctx, p.name, p.stack)
	held := slices.Contains(p.stack.Finalizers, v1alpha1.Finalizer)
	switch {
	case err != nil:
		return p.next.result(err)
	case !exists || p.deleting() && !held:
		c.slots.release(p.key)
		return p.next.result(p.abandon(ctx))
	case !held:
		return p.next.result(p.addFinalizer(ctx, p.stack))
	}
	before := p.stack.Status.DeepCopy()
	p.status = &p.stack.Status
	current, err := triage(p.reconcile(ctx))
	if !p.needsSlot && (err == nil || p.status.CurrentRun == "") {
		c.slots.release(p.key)
	}
	if p.released {
		return p.next.result(err)
	}
	if failure := p.saveStatus(ctx, before, current); failure != nil {
		return p.next.result(failure)
	}
	if err == nil {
		err = p.tidy(ctx, before)
	}
	return p.next.result(err)
}

// countRunningJobs makes the cap hold across a restart.
func (c *stackController) countRunningJobs(ctx context.Context) {
	var runs v1alpha1.RunList
	_ = c.cached.List(ctx, &runs, client.UnsafeDisableDeepCopy) // Each is counted at its own first pass too.
	for i := range runs.Items {
		if run := &runs.Items[i]; run.Status.Phase == v1alpha1.PhasePlanning || run.Status.Phase == v1alpha1.PhaseApplying {
			c.slots.occupy(types.NamespacedName{Namespace: run.Namespace, Name: run.Spec.Stack})
		}
	}
}

func (p *stackPass) deleting() bool { return p.stack.DeletionTimestamp != nil }

func (p *stackPass) reconcile(ctx context.Context) (current *standing, err error) {
	if p.memory, err = p.recallOrBegin(ctx); err != nil {
		if current, _ := triage(nil, err); current == nil || !p.deleting() || p.destroys() && !namespaceIsEnding(err) {
			return nil, err
		}
		// Letting go needs no memory.
		p.memory = &memory{secret: &corev1.Secret{}}
	}
	if !p.deleting() || p.destroys() {
		p.goal, err = p.findGoal(ctx)
		if p.obstacle, err = triage(nil, err); err != nil {
			return p.obstacle, err
		}
		if err := p.keepCredentials(ctx); err != nil {
			return nil, err
		}
	}
	if busy, err := p.serveCommand(ctx); busy || err != nil {
		return nil, err
	}
	if p.status.CurrentRun != "" {
		if current, err := p.advance(ctx); err != nil || p.status.CurrentRun != "" {
			return current, err
		}
		// The outcome is saved before anything is built on it, and that brings the next pass.
		if p.deleting() || p.status.LastRun.Phase == v1alpha1.PhaseSuperseded {
			return nil, nil
		}
		return p.settle(ctx, false)
	}
	if p.deleting() {
		return p.finalize(ctx)
	}
	return p.settle(ctx, true)
}

// settle says where a Stack with no Run under way stands, and makes a Run if one is due.
func (p *stackPass) settle(ctx context.Context, mayStart bool) (*standing, error) {
	if p.goal == nil {
		return p.obstacle, nil
	}
	suspended := p.stack.Spec.Suspend && !p.deleting()
	trigger, wait, awaitsChange := p.due()
	if awaitsChange {
		return p.awaitChange(), nil
	}
	if !suspended {
		p.next.within(wait)
	}
	if trigger != "" && !suspended && mayStart {
		if err := p.createRun(ctx, trigger); err != nil {
			return nil, err
		}
	}
	switch last := p.status.LastRun; {
	case trigger != "" && trigger != v1alpha1.TriggerDrift && suspended:
		return waiting(v1alpha1.ReasonSuspended, "A Run is due, and spec.suspend holds it back"), nil
	case trigger != "" && trigger != v1alpha1.TriggerDrift:
		return waiting(v1alpha1.ReasonQueued, "A Run is about to start"), nil
	case last.Phase == v1alpha1.PhaseFailed:
		return waiting(last.Reason, "Run %s failed, and is tried again after %v. %s", last.Name, decide.Backoff(p.status.Failures), last.Message), nil
	case last.Reason == v1alpha1.ReasonRejected:
		return stalled(last.Reason, "Run %s: %s. New inputs or `yuba reconcile` bring another plan", last.Name, last.Message), nil
	}
	return p.applied(ctx)
}

// applied is the standing of a Stack whose last Run succeeded on the present inputs.
func (p *stackPass) applied(ctx context.Context) (*standing, error) {
	if err := p.publishOutputs(ctx); err != nil {
		return nil, err
	}
	return &standing{ready: true, reason: v1alpha1.ReasonApplied, message: p.status.LastRun.Message}, nil
}

func (p *stackPass) findGoal(ctx context.Context) (*goal, error) {
	g := &goal{Wanted: decide.Wanted{Operation: v1alpha1.OperationApply, Approval: p.stack.Spec.Approval, RequiredApprovals: p.stack.Spec.RequiredApprovals}}
	if interval := p.stack.Spec.DriftInterval; interval != nil {
		g.DriftInterval = interval.Duration
	}
	var err error
	if p.deleting() {
		g.Operation = v1alpha1.OperationDestroy
		if err = p.guardDestroy(ctx); err == nil {
			g.resolved, err = p.resolveForDestroy(ctx)
		}
	} else if problem := p.stack.Annotations[decide.AnnotationProblem]; problem != "" {
		err = stalled(v1alpha1.ReasonInvalidSpec, "%s", problem)
	} else if err = p.checkDependencies(ctx); err == nil && p.inProject() {
		g.resolved, err = p.resolve(ctx, &p.stack.Spec, withoutOutputs(&p.stack.Spec))
	} else if err == nil {
		g.resolved, err = p.resolve(ctx, &p.stack.Spec)
	}
	if err != nil {
		return nil, err
	}
	if g.revision, err = p.revision(ctx, g.resolved); err != nil {
		return nil, err
	}
	notes, code := p.stack.Annotations, g.revision
	if p.stack.Labels[v1alpha1.LabelProject] != "" {
		// A Project moves all its Stacks to each commit, but only some need to run.
		code = cmp.Or(notes[v1alpha1.AnnotationAffectedBy], code)
	}
	digest := func(dependencies map[string]protocol.Outputs) string {
		inputs := g.inputs
		inputs.Dependencies = dependencies
		return p.memory.digest(append([]any{inputs, code, g.spec.PodTemplate, g.podInputs, scriptImages(g.spec.Scripts)}, runNotes(p.stack)...)...)
	}
	if g.InputsDigest = digest(watchedOutputs(g.resolved)); p.inProject() {
		g.OwnDigest = digest(nil)
	}
	return g, nil
}

func (p *stackPass) revision(ctx context.Context, from *resolved) (string, error) {
	switch source := from.spec.Source; {
	case source.Module != nil:
		return source.Module.Version, nil
	case source.Git == nil:
		return "", nil
	case p.deleting() && source.Git.Commit == "" && len(p.status.AppliedRevision) == 40:
		// The branch may no longer have this code.
		return p.status.AppliedRevision, nil
	default:
		return p.controller.commits.commit(ctx, p.key, source.Git, from.credentials, p.stack.Annotations[v1alpha1.AnnotationRerun], &p.next)
	}
}

func (p *stackPass) checkDependencies(ctx context.Context) error {
	if _, err := p.dependencyGraph(ctx).Order(); err != nil {
		return stalled(v1alpha1.ReasonDependencyCycle, "Cannot run: %v", err)
	}
	spec := p.stack.Spec
	if p.inProject() {
		spec.DependsOn = nil // Its Changes keep the order among those.
	}
	for _, name := range decide.Dependencies(&spec) {
		var other v1alpha1.Stack
		exists, err := p.get(ctx, name, &other)
		if err != nil {
			return err
		}
		if !exists {
			return waiting(v1alpha1.ReasonDependencyNotReady, "Waiting for Stack %s, which does not exist", name)
		}
		if !hasCurrentOutputs(&other) {
			return waiting(v1alpha1.ReasonDependencyNotReady, "Waiting for Stack %s to be Ready", name)
		}
	}
	return nil
}

// dependencyGraph holds this Stack and all that it depends on, as the cache has them.
func (p *stackPass) dependencyGraph(ctx context.Context) dag.Graph[string] {
	graph := dag.Graph[string]{p.name: decide.Dependencies(&p.stack.Spec)}
	for pending := slices.Clone(graph[p.name]); len(pending) > 0; pending = pending[1:] {
		var other v1alpha1.Stack
		if _, seen := graph[pending[0]]; !seen && p.cached.Get(ctx, client.ObjectKey{Namespace: p.namespace, Name: pending[0]}, &other, client.UnsafeDisableDeepCopy) == nil {
			graph[other.Name] = decide.Dependencies(&other.Spec)
			pending = append(pending, graph[other.Name]...)
		}
	}
	return graph
}

func (p *stackPass) saveStatus(ctx context.Context, before *v1alpha1.StackStatus, current *standing) error {
	if current != nil && p.deleting() && p.destroys() {
		current.message += "\nTo delete this Stack without destroying anything, set spec.deletionPolicy to Orphan."
	}
	p.noteInputs(current)
	if p.status.State != nil {
		p.status.FoundResources = 0
	} else if p.memory != nil && p.memory.Contents != nil {
		p.status.FoundResources = p.memory.Contents.Resources
	}
	current = p.unlessVanished(current)
	isNews := current.show(&p.status.Conditions, &p.status.ObservedGeneration, p.stack)
	var riskReason, riskMessage string
	if p.status.Recovery != nil {
		riskReason, riskMessage = decide.Risk(p.status.Recovery)
	}
	isNewRisk := setFlag(&p.status.Conditions, p.stack, v1alpha1.ConditionStateAtRisk, p.status.Recovery != nil, riskReason, riskMessage)
	if equality.Semantic.DeepEqual(before, p.status) {
		return nil
	}
	if err := p.api.Status().Update(ctx, p.stack); err != nil {
		return err
	}
	if isNews {
		p.announce(p.stack, current.reason, current.message)
	}
	if isNewRisk {
		p.announce(p.stack, riskReason, riskMessage)
	}
	return nil
}
