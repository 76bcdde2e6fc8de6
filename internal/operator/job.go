package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/operator/decide"
	"github.com/yuba/yuba/internal/runner/protocol"
)

// launch is one Job to start.
//
// What its runner needs has no owner reference: foreground deletion of a Stack would otherwise take
// away the runner's rights just as it is told to stop and save its state. release deletes it instead.
type launch struct {
	request  protocol.Request
	owner    []metav1.OwnerReference
	template *v1alpha1.PodTemplate
	scripts  []v1alpha1.Script
	timeout  *metav1.Duration
	// rules are the runner's rights, besides writing its report.
	rules []rbacv1.PolicyRule
	// standIns replace Secrets and ConfigMaps of the pod that no longer exist, or have lost a key.
	standIns []client.Object
	rescued  []string
	// first are containers that run to their end before any other starts.
	first []corev1.Container
}

func requestName(job string) string { return job + "-request" }

func standInName(job string, index int) string { return fmt.Sprintf("%s-kept-%d", job, index) }

func (s scope) newLaunch(job string, step protocol.Step, owner []metav1.OwnerReference, from *resolved) *launch {
	l := &launch{
		owner: owner, template: cmp.Or(from.spec.PodTemplate.DeepCopy(), &v1alpha1.PodTemplate{}), scripts: from.spec.Scripts, timeout: from.spec.Timeout,
		request: protocol.Request{
			Step: step, Namespace: s.namespace, Job: job, Inputs: from.inputs, Credentials: from.credentials,
			Secrets: slices.Concat(from.secretVariables, from.otherSecrets),
		},
	}
	for _, use := range podUses(l.template) {
		id := reference(use.kind, *use.name)
		if !from.gone[id] {
			continue
		}
		*use.name = standInName(job, len(l.standIns))
		var standIn client.Object = &corev1.Secret{ObjectMeta: s.meta(*use.name), Data: from.objects[id]}
		if use.kind == kindConfigMap {
			standIn = configMapOf(s.meta(*use.name), from.objects[id])
		}
		l.standIns = append(l.standIns, standIn)
	}
	return l
}

func rule(group, resource string, names []string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, ResourceNames: names, Verbs: verbs}
}

// start makes a Job and what it needs. It can be repeated after a crash at any point.
func (s scope) start(ctx context.Context, job *launch) error {
	name := job.request.Job
	account, err := s.serviceAccount(ctx, job.template)
	if err != nil {
		return err
	}
	labels := map[string]string{labelJob: name, labelOwnerUID: string(job.owner[0].UID)}
	if job.request.Run != "" {
		labels[v1alpha1.LabelRun] = job.request.Run
	}
	workload := &batchv1.Job{ObjectMeta: s.meta(name, labels), Spec: batchv1.JobSpec{
		// The controller retries, once it knows what became of the last attempt.
		BackoffLimit: new(int32(0)), PodReplacementPolicy: new(batchv1.Failed),
	}}
	workload.OwnerReferences, workload.Spec.Template = job.owner, s.podTemplate(job, workload.ObjectMeta, account)
	if job.timeout != nil {
		workload.Spec.ActiveDeadlineSeconds = new(int64(job.timeout.Seconds()))
	}
	// The report comes first and goes last, so where it is absent there is nothing to release.
	if err := s.create(ctx, &corev1.Secret{ObjectMeta: s.meta(protocol.ReportName(name), labels)}); err != nil {
		return err
	}
	if job.request.Token, err = s.grant(ctx, name, labels, job.rules); err != nil {
		return err
	}
	request, err := protocol.Encode(job.request)
	if err != nil {
		return err
	}
	return s.create(ctx, slices.Concat([]client.Object{
		&corev1.Secret{ObjectMeta: s.meta(requestName(name), labels), Immutable: new(true), Data: data{protocol.RequestKey: request, passwdKey: passwd(job.template)}},
	}, job.standIns, []client.Object{workload})...)
}

// grant gives a Job's rights to an account of its own, and returns a token of it. The pod's account
// would pool them with those of every other Job that runs as it.
func (s scope) grant(ctx context.Context, job string, labels map[string]string, rules []rbacv1.PolicyRule) (string, error) {
	account := &corev1.ServiceAccount{ObjectMeta: s.meta(protocol.AccountName(job), labels), AutomountServiceAccountToken: new(false)}
	rules = append(rules, rule("", "secrets", []string{protocol.ReportName(job)}, "get", "update"), rule("", "serviceaccounts/token", []string{account.Name}, "create"))
	err := s.create(ctx, account, &rbacv1.Role{ObjectMeta: s.meta(job, labels), Rules: rules}, &rbacv1.RoleBinding{
		ObjectMeta: s.meta(job, labels), RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: job},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: s.namespace, Name: account.Name}},
	})
	if err != nil {
		return "", err
	}
	token := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(protocol.TokenLife.Seconds()))}}
	err = s.api.SubResource("token").Create(ctx, account, token)
	return token.Status.Token, err
}

func (s scope) serviceAccount(ctx context.Context, template *v1alpha1.PodTemplate) (string, error) {
	var account corev1.ServiceAccount
	name := cmp.Or(template.ServiceAccountName, s.ownName())
	exists, err := s.get(ctx, name, &account)
	switch {
	case err != nil:
	case template.ServiceAccountName != "":
		if !exists {
			err = waiting(v1alpha1.ReasonInputMissing, "ServiceAccount %s does not exist", name)
		}
	case !exists:
		account.ObjectMeta = s.meta(name)
		account.Annotations, account.AutomountServiceAccountToken = template.ServiceAccountAnnotations, new(false)
		err = s.api.Create(ctx, &account)
	case !maps.Equal(account.Annotations, template.ServiceAccountAnnotations):
		account.Annotations = template.ServiceAccountAnnotations
		err = s.api.Update(ctx, &account)
	}
	return name, err
}

// sighting is a Job as it was just seen, with the verdict on it.
type sighting struct {
	decide.Sighting
	decide.Verdict
	name   string
	secret *corev1.Secret
}

// unborn reports whether the Job has yet to be made.
func (s *sighting) unborn() bool {
	return s.Job == nil && s.Pod == nil && !s.Cancelled && (s.Report == nil || s.Report.Pod == "")
}

func (s *sighting) applying() bool { return s.Report != nil && s.Report.Applying }

func (s scope) look(ctx context.Context, name string, owner types.UID) (*sighting, error) {
	seen := &sighting{name: name}
	if err := s.readReport(ctx, seen); err != nil {
		return nil, err
	}
	var job batchv1.Job
	if exists, err := s.get(ctx, name, &job); err != nil {
		return nil, err
	} else if exists && job.Labels[labelOwnerUID] != string(owner) {
		return nil, fmt.Errorf("waiting for Job %s, which something else has left, to be deleted", name)
	} else if exists {
		seen.Job = &job
	}
	pods, err := s.podsOf(ctx, name, owner)
	if err != nil {
		return nil, err
	}
	for i := range pods {
		if seen.Report == nil || seen.Report.Pod == "" || seen.Report.Pod == pods[i].Name {
			seen.Pod = &pods[i]
		}
	}
	if decide.Judge(seen.Sighting, time.Now()).Over && (seen.Report == nil || !seen.Report.Finished) {
		// The runner may have had its last word since the report was read.
		err = s.readReport(ctx, seen)
	}
	seen.Verdict = decide.Judge(seen.Sighting, time.Now())
	return seen, err
}

func (s scope) podsOf(ctx context.Context, job string, owner types.UID) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := s.api.List(ctx, &pods, client.InNamespace(s.namespace), client.MatchingLabels{labelJob: job, labelOwnerUID: string(owner)})
	return pods.Items, err
}

func (s scope) readReport(ctx context.Context, seen *sighting) error {
	secret := &corev1.Secret{}
	if exists, err := s.get(ctx, protocol.ReportName(seen.name), secret); !exists {
		return err
	}
	seen.secret, seen.Report = secret, &protocol.Report{}
	_, seen.Cancelled = secret.Data[protocol.CancelKey]
	if encoded := secret.Data[protocol.ReportKey]; encoded != nil && protocol.Decode(encoded, seen.Report) != nil {
		seen.Report = nil // As good as lost, which is judged with the most caution.
	}
	return nil
}

// forbid makes sure that a runner which has not begun to apply never does. It fails with a
// conflict if the runner has written since it was seen.
func (s scope) forbid(ctx context.Context, seen *sighting) error {
	if seen.secret == nil || seen.Cancelled {
		return nil
	}
	if seen.secret.Data == nil {
		seen.secret.Data = data{}
	}
	seen.secret.Data[protocol.CancelKey], seen.Cancelled = []byte("true"), true
	return s.api.Update(ctx, seen.secret)
}

// interrupt deletes a Job, so that its runner is told to stop and gets its grace period.
func (s scope) interrupt(ctx context.Context, seen *sighting) error {
	if err := s.forbid(ctx, seen); err != nil {
		return err
	}
	if seen.Job != nil {
		if err := s.discard(ctx, seen.name, &batchv1.Job{}); err != nil {
			return err
		}
	}
	if seen.Pod != nil && seen.Pod.DeletionTimestamp == nil {
		return s.discard(ctx, seen.Pod.Name, &corev1.Pod{})
	}
	return nil
}

// release takes back what a Job was given. The Job and its pod stay, for their logs.
func (s scope) release(ctx context.Context, job string, owner types.UID) error {
	pods, err := s.podsOf(ctx, job, owner)
	for i := range pods {
		err = errors.Join(err, s.dropFinalizer(ctx, &pods[i]))
	}
	for i := 0; err == nil; i++ {
		var secret, configMap bool
		if secret, err = s.remove(ctx, standInName(job, i), &corev1.Secret{}); err == nil && !secret {
			if configMap, err = s.remove(ctx, standInName(job, i), &corev1.ConfigMap{}); !configMap {
				break
			}
		}
	}
	err = errors.Join(err, s.discard(ctx, job, &rbacv1.RoleBinding{}, &rbacv1.Role{}), s.discard(ctx, requestName(job), &corev1.Secret{}),
		s.discard(ctx, protocol.AccountName(job), &corev1.ServiceAccount{}))
	if err != nil {
		return err
	}
	return s.discard(ctx, protocol.ReportName(job), &corev1.Secret{})
}
