package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/operator/decide"
	"github.com/yuba/yuba/internal/runner/protocol"
)

type projectController struct {
	*cluster
	commits *poller
}

// projectPass is one reconciliation of one Project.
type projectPass struct {
	scope
	commits *poller
	project *v1alpha1.Project
	status  *v1alpha1.ProjectStatus
	memory  *memory
	next    alarm
}

func (c *projectController) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	p := &projectPass{scope: c.projectScope(request.Namespace, request.Name), commits: c.commits, project: &v1alpha1.Project{}}
	exists, err := p.get(ctx, p.name, p.project)
	held, step := slices.Contains(p.project.Finalizers, v1alpha1.Finalizer), p.reconcile
	switch deleting := p.project.DeletionTimestamp != nil; {
	case !exists || deleting && !held:
		return p.next.result(err)
	case !held:
		return p.next.result(p.addFinalizer(ctx, p.project))
	case deleting:
		step = p.finalize
	}
	before := p.project.Status.DeepCopy()
	p.status = &p.project.Status
	current, err := triage(step(ctx))
	isNews := current.show(&p.status.Conditions, &p.status.ObservedGeneration, p.project)
	vanished := "No longer in git, and suspended: " + decide.Some(p.status.Vanished, 0) + ". Deleting such a Stack follows its deletionPolicy"
	setFlag(&p.status.Conditions, p.project, v1alpha1.ConditionStacksVanished, len(p.status.Vanished) > 0, v1alpha1.ReasonStackVanished, vanished)
	if equality.Semantic.DeepEqual(before, p.status) {
		return p.next.result(err)
	}
	if failure := p.api.Status().Update(ctx, p.project); failure != nil {
		return p.next.result(client.IgnoreNotFound(failure))
	}
	if isNews {
		p.announce(p.project, current.reason, current.message)
	}
	if len(p.status.Vanished) > len(before.Vanished) {
		p.announce(p.project, v1alpha1.ReasonStackVanished, vanished)
	}
	return p.next.result(err)
}

// discoverySpec is the part of a Project that the search for stacks needs.
func discoverySpec(project *v1alpha1.Project) *v1alpha1.StackSpec {
	return &v1alpha1.StackSpec{
		Source: v1alpha1.Source{Git: &project.Spec.Source.Git}, GitCredentials: project.Spec.GitCredentials,
		Settings: v1alpha1.Settings{PodTemplate: project.Spec.Template.PodTemplate, Timeout: project.Spec.Template.Timeout},
	}
}

func (p *projectPass) reconcile(ctx context.Context) (*standing, error) {
	var err error
	if p.memory, err = p.recallOrBegin(ctx); err != nil {
		return nil, err
	}
	// The Stacks catch up with one search before the next starts, which compares with their commit.
	current, err := p.syncStacks(ctx, false)
	if err != nil && !apierrors.IsConflict(err) {
		if failure := p.passOnBrakes(ctx); failure != nil && !refused(failure) {
			return nil, failure
		}
	}
	synced := err == nil
	current, err = triage(current, err)
	if refused(err) {
		// A new commit may be the remedy, so the search goes on.
		p.next.within(defaultPollInterval)
	} else if err != nil {
		return current, err
	}
	change, failure := p.currentChange(ctx)
	if failure != nil {
		return nil, failure
	}
	var search *standing
	// An approved Change is seen to its end before the next commit is taken.
	if change == nil || change.Status.ApprovedAt == nil || p.project.Spec.Suspend {
		if search, failure = triage(nil, p.discover(ctx)); failure != nil || p.project.Spec.Suspend {
			return search, failure
		}
	}
	changing, failure := p.keepChanging(ctx, change, synced && search == nil)
	if !synced {
		changing = nil
	}
	return cmp.Or(search, changing, current), cmp.Or(failure, err)
}

// discover keeps the search for stacks up to date. It returns nil once it is.
func (p *projectPass) discover(ctx context.Context) error {
	inputs, err := p.resolve(ctx, discoverySpec(p.project))
	var commit, digest string
	if rerun := p.project.Annotations[v1alpha1.AnnotationRerun]; err == nil && !p.project.Spec.Suspend {
		commit, err = p.commits.commit(ctx, types.NamespacedName{Namespace: p.namespace, Name: p.name}, &p.project.Spec.Source.Git, inputs.credentials, rerun, &p.next)
		digest = p.memory.digest(inputs.inputs, commit, inputs.spec.PodTemplate, inputs.podInputs, rerun)
	}
	if err != nil {
		digest = ""
	}
	last := cmp.Or(p.status.Discovery, &v1alpha1.Discovery{})
	if last.Job != "" && last.FinishedAt == nil {
		return p.followDiscovery(ctx, last, inputs, digest, err)
	}
	if failure := p.releaseDiscovery(ctx); failure != nil || err != nil {
		return cmp.Or(failure, err)
	}
	if p.project.Spec.Suspend {
		return waiting(v1alpha1.ReasonSuspended, "spec.suspend holds back new commits and Runs")
	}
	next := &v1alpha1.Discovery{Number: last.Number + 1, Revision: commit, InputsDigest: digest}
	if digest == last.InputsDigest {
		if last.Error == "" {
			return nil
		}
		if wait := time.Until(last.FinishedAt.Add(decide.Backoff(last.Failures))); wait > 0 {
			p.next.within(wait)
			return waiting(v1alpha1.ReasonDiscoveryFailed, "Cannot find the stacks at %.12s. %s", last.Revision, last.Error)
		}
		next.Failures = last.Failures
	}
	if last.Job != "" {
		if err := p.discard(ctx, last.Job, &batchv1.Job{}); err != nil {
			return err
		}
	}
	// The Job starts in the next pass, once the status names it.
	next.Job = fmt.Sprintf("%s-find-%d", decide.Shorten(p.name, 42), next.Number)
	p.status.Discovery = next
	return discovering(next, "")
}

func discovering(search *v1alpha1.Discovery, detail string) *standing {
	return waiting(v1alpha1.ReasonDiscovering, "Job %s is finding the stacks at %.12s. %s", search.Job, search.Revision, detail)
}

// followDiscovery watches a search. The digest of the one that is wanted is empty when obstacle hides it.
func (p *projectPass) followDiscovery(ctx context.Context, search *v1alpha1.Discovery, inputs *resolved, digest string, obstacle error) error {
	seen, err := p.look(ctx, search.Job, p.project.UID)
	if err != nil {
		return err
	}
	outdated := digest != "" && digest != search.InputsDigest || p.project.Spec.Suspend
	switch {
	case outdated && (seen.Report == nil || seen.Report.Pod == ""):
		// It has not started, and with its old settings it may never.
		search.InputsDigest, err = "", p.interrupt(ctx, seen)
	case seen.unborn() && obstacle != nil:
		return obstacle
	case seen.unborn():
		job := p.newLaunch(search.Job, protocol.StepDiscover, ownerReference("Project", p.project), inputs)
		job.request.Revision, job.request.Base = search.Revision, p.status.Revision
		problem, err := triage(nil, p.start(ctx, job))
		if problem == nil {
			return cmp.Or(err, error(discovering(search, "")))
		}
		search.Error = problem.message
	case !seen.Over:
		p.next.within(seen.Wait)
		return discovering(search, seen.Message)
	case seen.Reason != "":
		search.Error = clip(seen.Message, 4000)
	default:
		report := seen.Report
		stacks := decide.KeepUnreadable(report.Stacks, cmp.Or(p.memory.Found, &found{}).Stacks, report.BrokenStackFiles)
		p.memory.Found = &found{report.Source, report.Base, search.Revision, stacks, report.BrokenStackFiles}
		err = p.remember(ctx, p.memory)
	}
	if err != nil {
		return err
	}
	if search.FinishedAt = new(metav1.Now()); search.Error != "" {
		search.Failures++
	}
	return discovering(search, "")
}

func (p *projectPass) releaseDiscovery(ctx context.Context) error {
	if p.status.Discovery == nil {
		return nil
	}
	seen := &sighting{name: p.status.Discovery.Job}
	if err := p.readReport(ctx, seen); err != nil || seen.secret == nil {
		return err
	}
	return p.release(ctx, seen.name, p.project.UID)
}

// stacks lists the Project's Stacks, from the cache unless they are needed as they are now.
func (p *projectPass) stacks(ctx context.Context, live bool) ([]v1alpha1.Stack, error) {
	if !live {
		return p.stacksBy(ctx, p.namespace, byOwner, p.name)
	}
	var list v1alpha1.StackList
	err := p.api.List(ctx, &list, client.InNamespace(p.namespace), client.MatchingLabels{v1alpha1.LabelProject: p.name})
	return list.Items, err
}

// syncStacks brings the Stacks in line with the last search, dependencies first, and sums them up.
// The Stacks have no owner reference, so that only the finalizer deletes them, and in order.
func (p *projectPass) syncStacks(ctx context.Context, live bool) (*standing, error) {
	found := p.memory.Found
	if found == nil {
		return nil, nil
	}
	existing, err := p.stacks(ctx, live)
	if err != nil {
		return nil, err
	}
	searched := p.project.DeepCopy()
	searched.Spec.Source.Git.URL, searched.Spec.Source.Git.Path = found.Source.URL, v1alpha1.RelativePath(found.Source.Path)
	wanted, err := decide.ProjectStacks(searched, found.Base, found.Revision, found.Stacks, existing)
	if err != nil {
		return nil, stalled(v1alpha1.ReasonInvalidSpec, "%v", err)
	}
	byName := map[string]*v1alpha1.Stack{}
	for i := range existing {
		byName[existing[i].Name] = &existing[i]
	}
	for _, stack := range wanted {
		old := byName[stack.Name]
		if old != nil && old.DeletionTimestamp != nil && !decide.IsVanished(stack) {
			// It keeps the commit and the settings with which it is destroyed.
			stack = old.DeepCopy()
			decide.Restrict(stack, p.project)
		}
		if old != nil && equality.Semantic.DeepEqual(old, stack) {
			continue
		}
		if !live {
			return p.syncStacks(ctx, true)
		}
		if old != nil {
			err = p.api.Patch(ctx, stack, client.MergeFrom(old))
		} else if err = p.api.Create(ctx, stack); apierrors.IsAlreadyExists(err) {
			p.next.within(defaultPollInterval)
			err = stalled(v1alpha1.ReasonInvalidSpec, "Stack %s, the name for %s, is taken by a Stack that is not this Project's", stack.Name, decide.PathOf(stack))
		}
		if err != nil {
			return nil, err
		}
	}
	p.status.Revision = found.Revision
	return p.sumUp(wanted), nil
}

// passOnBrakes holds back the Stacks that a failed sync has not reached. It lets none loose, since their other settings are old.
func (p *projectPass) passOnBrakes(ctx context.Context) error {
	stacks, err := p.stacks(ctx, false)
	for i := range stacks {
		old := &stacks[i]
		stack := old.DeepCopy()
		if p.project.Spec.Suspend {
			decide.Suspend(stack, true)
		}
		if decide.Restrict(stack, p.project); !equality.Semantic.DeepEqual(old.Spec, stack.Spec) {
			err = errors.Join(err, client.IgnoreNotFound(p.api.Patch(ctx, stack, client.MergeFrom(old))))
		}
	}
	return err
}

func (p *projectPass) sumUp(stacks []*v1alpha1.Stack) *standing {
	p.status.Stacks, p.status.ReadyStacks, p.status.Vanished = 0, 0, nil
	var unready []string
	for _, stack := range stacks {
		if stack.Labels[v1alpha1.LabelVanished] != "" {
			p.status.Vanished = append(p.status.Vanished, stack.Name)
			continue
		}
		p.status.Stacks++
		reason := v1alpha1.ReasonQueued
		if ready := meta.FindStatusCondition(stack.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.ObservedGeneration == stack.Generation {
			reason = ready.Reason
		}
		if inputs, known := inputsOf(stack); isReady(stack) && known && !inputs.Pending {
			p.status.ReadyStacks++
		} else {
			unready = append(unready, stack.Name+" ("+reason+")")
		}
	}
	if broken := p.memory.Found.BrokenStackFiles; len(broken) > 0 {
		return stalled(v1alpha1.ReasonDiscoveryFailed, "%s", describeBroken(broken))
	}
	if len(unready) > 0 {
		return waiting(v1alpha1.ReasonStacksNotReady, "Waiting for %s", decide.Some(unready, 0))
	}
	return &standing{ready: true, reason: v1alpha1.ReasonApplied, message: fmt.Sprintf("Every stack is applied at %.12s", p.status.Revision)}
}

func describeBroken(stackFiles map[string]string) string {
	folders := slices.Sorted(maps.Keys(stackFiles))
	return "Cannot read the stack file in " + decide.Some(folders, 0) + ". " + stackFiles[folders[0]]
}

// finalize deletes the Stacks, which then wait for their own dependents, and lets the Project go after them.
func (p *projectPass) finalize(ctx context.Context) (*standing, error) {
	if err := p.abandonChange(ctx); err != nil {
		return nil, err
	}
	stacks, err := p.stacks(ctx, true)
	var names []string
	for i := range stacks {
		stack, policy := &stacks[i], p.project.Spec.Template.DeletionPolicy
		names = append(names, stack.Name)
		before := stack.DeepCopy()
		// Destroy is passed on only before a Stack is deleted, so that orphaning one of them holds.
		if policy == v1alpha1.DeletionOrphan || stack.DeletionTimestamp == nil && !decide.IsVanished(stack) {
			stack.Spec.DeletionPolicy = policy
		}
		if decide.Restrict(stack, p.project); !equality.Semantic.DeepEqual(before.Spec, stack.Spec) {
			if failure := client.IgnoreNotFound(p.api.Patch(ctx, stack, client.MergeFrom(before))); failure != nil {
				return nil, failure
			}
		}
		if stack.DeletionTimestamp == nil {
			err = errors.Join(err, p.discard(ctx, stack.Name, &v1alpha1.Stack{}))
		}
	}
	if err != nil {
		return nil, err
	}
	if len(names) > 0 {
		return waiting(v1alpha1.ReasonDeleting, "Waiting for the deletion of %s. To destroy nothing more, set spec.template.deletionPolicy to Orphan", decide.Some(names, 0)), nil
	}
	if search := p.status.Discovery; search != nil {
		err = errors.Join(p.discard(ctx, search.Job, &batchv1.Job{}), p.release(ctx, search.Job, p.project.UID))
	}
	if err = errors.Join(err, p.forget(ctx)); err != nil {
		return nil, err
	}
	return nil, p.dropFinalizer(ctx, p.project)
}
