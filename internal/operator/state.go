package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/operator/decide"
	"github.com/yuba/yuba/internal/runner/gateway"
	"github.com/yuba/yuba/internal/runner/protocol"
)

// prepareLaunch works out what a Run's current Job is told, and what it may touch.
func (p *stackPass) prepareLaunch(ctx context.Context, run *v1alpha1.Run) (*launch, error) {
	step := protocol.StepPlan
	if run.Status.Job == jobName(run, protocol.StepApply) {
		step = protocol.StepApply
	}
	if err := p.keepInputs(ctx); err != nil {
		return nil, err
	}
	job := p.newLaunch(run.Status.Job, step, ownerReference("Run", run), p.goal.resolved)
	plan, state := p.parts(run, protocol.PlanParts), p.parts(run, protocol.StateParts)
	request := &job.request
	request.Stack, request.Run, request.Revision, request.Key = p.name, run.Name, run.Spec.Revision, plan.Key
	request.Destroy, request.DriftCheck = run.Spec.Operation == v1alpha1.OperationDestroy, run.Spec.Trigger == v1alpha1.TriggerDrift
	if request.Approval = run.Spec.Approval; step == protocol.StepApply {
		request.ApprovedDigest = run.Status.Plan.Digest // Only an approved Run comes to this step.
	}
	if err := p.passOnOrder(ctx, run, request); err != nil {
		return nil, err
	}
	request.Secrets = append(request.Secrets, p.memory.Secrets...)
	request.State = *cmp.Or(p.status.State, &v1alpha1.StateRecord{})
	request.EndedPods = slices.Clone(p.status.EndedPods)
	if pod := p.stack.Annotations[v1alpha1.AnnotationHolderEnded]; pod != "" {
		request.EndedPods = append(request.EndedPods, pod)
	}
	if err := p.passOnRecovery(ctx, job); err != nil {
		return nil, err
	}
	warning, err := p.moveWarning(ctx)
	if err != nil {
		return nil, err
	}
	request.Warning = strings.TrimSpace(request.Warning + " " + warning)
	job.rules = append(job.rules, partsRule(plan, state))
	if err := p.grantLinked(ctx, job, p.stack, step == protocol.StepApply && run.Status.Plan.FollowsMoves); err != nil {
		return nil, err
	}
	return job, p.grantState(ctx, job, p.goal.spec.Backend)
}

// partsRule lets a runner read and write parts.
func partsRule(parts ...protocol.Parts) rbacv1.PolicyRule {
	var names []string
	for _, one := range parts {
		names = append(names, one.Names()...)
	}
	return rule("", "configmaps", names, "get", "create", "patch")
}

// stateRules are the rights that the gateway needs to a state.
func stateRules(secret protocol.StateSecret, write bool) []rbacv1.PolicyRule {
	head, parts := rule("", "secrets", []string{secret.Name()}, "get"), partsRule(gateway.Parts("", secret.Name())...)
	if !write {
		parts.Verbs = head.Verbs
		return []rbacv1.PolicyRule{head, parts}
	}
	head.Verbs = append(head.Verbs, "update")
	return []rbacv1.PolicyRule{head, parts, leaseRule(secret)}
}

func leaseRule(secret protocol.StateSecret) rbacv1.PolicyRule {
	return rule(coordinationv1.GroupName, "leases", []string{secret.LeaseName()}, "get", "update")
}

// grantState lets a Job write the state, if the controller keeps it.
func (p *stackPass) grantState(ctx context.Context, job *launch, backend *v1alpha1.Backend) error {
	secret := job.request.Inputs.StateSecret
	if secret == nil {
		return nil
	}
	job.rules = append(job.rules, stateRules(*secret, true)...)
	return p.ensureState(ctx, *secret, backend)
}

func (p *stackPass) parts(run *v1alpha1.Run, kind string) protocol.Parts {
	return protocol.Parts{Namespace: p.namespace, Run: run.Name, Kind: kind, Key: p.memory.mac("parts", run.UID)}
}

func (p *stackPass) passOnRecovery(ctx context.Context, job *launch) error {
	recovery := p.status.Recovery
	if recovery == nil {
		return nil
	}
	for _, name := range recovery.RescuedSecrets {
		if exists, err := p.get(ctx, name, &corev1.Secret{}); err != nil {
			return err
		} else if !exists {
			// Deleting a rescued state is how users give it up.
			recovery.RescuedSecrets = nil
			break
		}
	}
	job.rescued, job.request.RescuedParts = recovery.RescuedSecrets, len(recovery.RescuedSecrets)
	if job.rescued == nil {
		_, job.request.Warning = decide.Risk(recovery)
	}
	return nil
}

// stateSecret is the Secret that the controller looks after for a spec, or nil if its state is elsewhere.
func (s scope) stateSecret(spec *v1alpha1.StackSpec) *protocol.StateSecret {
	state := protocol.StateSecret{Workspace: workspaceOf(spec), Suffix: decide.DefaultSuffix(s.name)}
	if backend := spec.Backend; backend != nil {
		if backend.Type != "kubernetes" || len(decide.ForeignSettings(backend, s.namespace)) > 0 {
			return nil
		}
		if suffix, given := backend.Config["secret_suffix"]; given {
			state.Suffix = ""
			_ = json.Unmarshal(suffix.Raw, &state.Suffix) // Left empty for the other types.
		}
	}
	return &state
}

func workspaceOf(spec *v1alpha1.StackSpec) string {
	workspace := "default"
	for _, variable := range cmp.Or(spec.PodTemplate, &v1alpha1.PodTemplate{}).Env {
		if variable.Name == "TF_WORKSPACE" && variable.Value != "" {
			workspace = variable.Value
		}
	}
	return workspace
}

func (s scope) emptyState(state protocol.StateSecret, labels map[string]string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: state.Name(), Labels: labels, Annotations: map[string]string{"encoding": "gzip"}}}
}

func (s scope) lease(state protocol.StateSecret, labels map[string]string) *coordinationv1.Lease {
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: state.LeaseName(), Labels: labels}}
}

// ensureState makes the backend's Secret and Lease, so that the runner needs no right to create either.
// They have no owner: state outlives its Stack.
func (p *stackPass) ensureState(ctx context.Context, state protocol.StateSecret, backend *v1alpha1.Backend) error {
	var secret corev1.Secret
	exists, err := p.get(ctx, state.Name(), &secret)
	if err != nil {
		return err
	}
	labels, err := backendLabels(backend)
	if err != nil {
		return err
	}
	maps.Copy(labels, state.Labels())
	labels[v1alpha1.LabelStack] = p.name
	if !exists {
		err = p.api.Create(ctx, p.emptyState(state, labels))
	} else if !p.owns(&secret) {
		err = p.adoptState(ctx, &secret)
	}
	if err != nil {
		return err
	}
	return p.create(ctx, p.lease(state, labels))
}

// backendLabels are those that the backend would give its objects, had it made them itself.
func backendLabels(backend *v1alpha1.Backend) (map[string]string, error) {
	var given map[string]json.RawMessage
	if backend != nil && backend.Config["labels"].Raw != nil && json.Unmarshal(backend.Config["labels"].Raw, &given) != nil {
		return nil, stalled(v1alpha1.ReasonInvalidSpec, "spec.backend.config.labels must be a map")
	}
	labels := map[string]string{}
	for name, value := range given {
		var text string
		if json.Unmarshal(value, &text) != nil {
			text = string(value) // Tofu takes numbers and booleans as text too.
		}
		labels[name] = text
	}
	return labels, nil
}

func (p *stackPass) adoptState(ctx context.Context, secret *corev1.Secret) error {
	if name := secret.Labels[v1alpha1.LabelStack]; name != "" {
		var other v1alpha1.Stack
		if exists, err := p.get(ctx, name, &other); err != nil {
			return err
		} else if exists && (other.Status.State == nil || other.Status.State.SecretName == secret.Name) {
			return stalled(v1alpha1.ReasonInvalidSpec, "Secret %s holds the state of Stack %s. Give this Stack another secret_suffix, or delete that one with deletionPolicy Orphan", secret.Name, name)
		}
	}
	metav1.SetMetaDataLabel(&secret.ObjectMeta, v1alpha1.LabelStack, p.name)
	return p.api.Update(ctx, secret)
}

// noteContents remembers what a Job found in the state. After a success, that is saved with the outputs.
func (p *stackPass) noteContents(ctx context.Context, seen *sighting) error {
	if seen.Report == nil || seen.Report.Contents == nil {
		return nil
	}
	if p.memory.Contents = seen.Report.Contents; seen.applying() && seen.Reason == "" {
		return nil
	}
	if err := p.remember(ctx, p.memory); !refused(err) {
		return err
	}
	return nil
}

// rescue moves a state that the backend did not take into Secrets, which nothing deletes until the
// state is back in the backend. It returns none if the state is beyond rescue.
func (p *stackPass) rescue(ctx context.Context, run *v1alpha1.Run) ([]string, error) {
	var unreachable error
	state, err := p.parts(run, protocol.StateParts).Join(func(name string) (*corev1.ConfigMap, error) {
		part := &corev1.ConfigMap{}
		_, unreachable = p.get(ctx, name, part)
		return part, unreachable
	})
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot read a rescued state", "run", run.Name)
		return nil, unreachable
	}
	var names []string
	for part := range slices.Chunk(state, protocol.PartSize) {
		// The Run's UID keeps it apart from a state that an earlier Stack of this name left.
		names = append(names, fmt.Sprintf("%s-rescued-%.8s-%d", run.Name, run.UID, len(names)))
		if err := p.create(ctx, &corev1.Secret{ObjectMeta: p.meta(names[len(names)-1]), Data: data{protocol.RescuedKey: part}}); namespaceIsEnding(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
	}
	return names, nil
}

// dropState deletes the backend's objects, if the state was destroyed or never written.
func (p *stackPass) dropState(ctx context.Context, destroyed bool) error {
	if p.memory.Kept == nil {
		return nil
	}
	state := p.stateSecret(&p.memory.Kept.Spec)
	if state == nil {
		return nil
	}
	var secret corev1.Secret
	if exists, err := p.get(ctx, state.Name(), &secret); !exists || !p.owns(&secret) {
		return err
	}
	if len(secret.Data) > 0 && (!destroyed || p.status.State == nil || p.status.State.SecretName != secret.Name || p.status.State.Resources > 0) {
		return nil
	}
	return errors.Join(p.discardParts(ctx, gateway.Parts(p.namespace, state.Name())...), p.discard(ctx, state.LeaseName(), &coordinationv1.Lease{}), p.discard(ctx, state.Name(), &corev1.Secret{}))
}
