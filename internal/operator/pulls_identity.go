package operator

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/operator/decide"
	"github.com/yuba/yuba/internal/runner/protocol"
)

// previewTimeout keeps a plan that hangs from holding up other pull requests for ever.
const previewTimeout = time.Hour

// previewProject is a Project as its pull requests are planned: with nothing that could let them act as it does.
func previewProject(project *v1alpha1.Project) *v1alpha1.Project {
	project = project.DeepCopy()
	own, template := cmp.Or(project.Spec.PullRequests, &v1alpha1.PullRequests{}), &project.Spec.Template
	project.Spec.GitCredentials = own.GitCredentials
	template.PodTemplate = previewPod(cmp.Or(template.PodTemplate, &v1alpha1.PodTemplate{}), own.PodTemplate)
	template.Timeout = cmp.Or(template.Timeout, &metav1.Duration{Duration: previewTimeout})
	template.VariablesFrom = slices.DeleteFunc(template.VariablesFrom, func(from v1alpha1.VariablesSource) bool { return from.ConfigMapRef == nil })
	template.Variables = append(slices.DeleteFunc(template.Variables, func(variable v1alpha1.Variable) bool {
		return maybeSecret(variable) || hasVariable(own.Variables, variable.Name)
	}), own.Variables...)
	return project
}

func maybeSecret(variable v1alpha1.Variable) bool {
	return variable.ValueFrom != nil && variable.ValueFrom.ConfigMapKeyRef == nil
}

func hasVariable(variables []v1alpha1.Variable, name string) bool {
	return slices.ContainsFunc(variables, func(variable v1alpha1.Variable) bool { return variable.Name == name })
}

// previewPod inherits what decides the plan, and nothing that may carry an identity. Labels and the choice of node can.
func previewPod(template, own *v1alpha1.PodTemplate) *v1alpha1.PodTemplate {
	pod := cmp.Or(own.DeepCopy(), &v1alpha1.PodTemplate{})
	if pod.Image == "" && pod.TofuVersion == "" {
		pod.Image, pod.TofuVersion = template.Image, template.TofuVersion
	}
	if pod.ImagePullSecrets == nil {
		pod.ImagePullSecrets = template.ImagePullSecrets
	}
	pod.ImagePullPolicy, pod.Resources = cmp.Or(pod.ImagePullPolicy, template.ImagePullPolicy), cmp.Or(pod.Resources, template.Resources)
	for _, variable := range template.Env {
		isInput := variable.Name == "TF_WORKSPACE" || strings.HasPrefix(variable.Name, "TF_VAR_")
		isOpen := variable.ValueFrom == nil || variable.ValueFrom.ConfigMapKeyRef != nil
		if isInput && isOpen && !slices.ContainsFunc(pod.Env, func(other corev1.EnvVar) bool { return other.Name == variable.Name }) {
			pod.Env = append(pod.Env, variable)
		}
	}
	return pod
}

// confine is the last word on a pull request's Job. It has the commits fetched apart from their code,
// and refuses to give that code what it must not have.
func (s scope) confine(ctx context.Context, projectName string, job *launch) error {
	project := &v1alpha1.Project{}
	if exists, err := s.get(ctx, projectName, project); !exists || project.Spec.PullRequests == nil {
		return cmp.Or(err, error(stalled(v1alpha1.ReasonInvalidSpec, "Project %s has no spec.pullRequests", projectName)))
	}
	if own := job.template.ServiceAccountName; own != "" && project.Spec.Template.PodTemplate != nil && own == project.Spec.Template.PodTemplate.ServiceAccountName {
		return stalled(v1alpha1.ReasonInvalidSpec, "ServiceAccount %s applies this Project. Name one that may only read in spec.pullRequests.podTemplate", own)
	}
	if err := cmp.Or(s.refuseForgeSecrets(ctx, project, job), s.refuseForeignState(ctx, project, job)); err != nil {
		return err
	}
	r := s.newReader(ctx)
	if job.request.Step == protocol.StepPlan {
		job.request.Preview.Withheld = r.withheld(project)
	}
	r.spec = &v1alpha1.StackSpec{GitCredentials: project.Spec.GitCredentials}
	if r.gitCredentials(); r.err != nil {
		return r.err
	}
	return s.fetchFirst(job, protocol.Request{
		Inputs: protocol.Inputs{Git: job.request.Inputs.Git}, Revision: job.request.Revision, Preview: job.request.Preview,
		Credentials: r.credentials, Secrets: r.otherSecrets,
	})
}

// refuseForgeSecrets goes by value, so a copy is found too: in another Secret, a variable or the repository's address.
func (s scope) refuseForgeSecrets(ctx context.Context, project *v1alpha1.Project, job *launch) error {
	settings := project.Spec.PullRequests
	ref := settings.TokenSecretRef
	if settings.GitHubApp != nil {
		ref = &settings.GitHubApp.PrivateKeySecretRef
	}
	r := s.newReader(ctx)
	secret := strings.TrimSpace(r.key(kindSecret, ref))
	quoted, _ := json.Marshal(secret) // Any string can be.
	given, err := json.Marshal([]any{job.request, job.template})
	if err != nil {
		return err
	}
	if secret != "" && bytes.Contains(given, quoted[1:len(quoted)-1]) {
		return stalled(v1alpha1.ReasonInvalidSpec, "spec.pullRequests would hand the forge's token or key to the code of a pull request. "+
			"Keep it out of their podTemplate, variables and gitCredentials, and out of source.git.url")
	}
	return r.err
}

// refuseForeignState keeps a branch from naming, by a secret_suffix or a folder, a state that is not its Project's.
func (s scope) refuseForeignState(ctx context.Context, project *v1alpha1.Project, job *launch) error {
	state, secret, stack := job.request.Inputs.StateSecret, &corev1.Secret{}, &v1alpha1.Stack{}
	if job.request.Step != protocol.StepPlan || state == nil {
		return nil
	}
	if exists, err := s.get(ctx, state.Name(), secret); !exists {
		return err
	}
	if owner := secret.Labels[v1alpha1.LabelStack]; owner != "" {
		if _, err := s.get(ctx, owner, stack); err != nil {
			return err
		}
	}
	if stack.Labels[v1alpha1.LabelProject] != project.Name {
		return stalled(v1alpha1.ReasonInvalidSpec, "Secret %s holds a state that no Stack of this Project has, and a pull request may not read it", state.Name())
	}
	return nil
}

// refuseTakenName keeps a branch from reading, by the name of a folder, the outputs of a Stack that is not its Project's.
func (s scope) refuseTakenName(ctx context.Context, project string, stack *v1alpha1.Stack) error {
	other := &v1alpha1.Stack{}
	err := s.cached.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: stack.Name}, other, client.UnsafeDisableDeepCopy)
	if err == nil && other.Labels[v1alpha1.LabelProject] != project {
		return stalled(v1alpha1.ReasonInvalidSpec, "Stack %s, the name for %s, is taken by a Stack that is not this Project's", stack.Name, decide.PathOf(stack))
	}
	return client.IgnoreNotFound(err)
}

// fetchFirst adds the container that has the Project's git credentials. Their Secret goes with the Job's stand-ins.
func (s scope) fetchFirst(job *launch, request protocol.Request) error {
	encoded, err := protocol.Encode(request)
	if err != nil {
		return err
	}
	name := standInName(job.request.Job, len(job.standIns))
	job.standIns = append(job.standIns, &corev1.Secret{ObjectMeta: s.meta(name), Data: data{protocol.RequestKey: encoded, passwdKey: passwd(job.template)}})
	job.template.Volumes = append(job.template.Volumes,
		corev1.Volume{Name: "yuba-fetch", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name}}},
		corev1.Volume{Name: "yuba-fetch-private", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}})
	fetch := container(job.template, "yuba-fetch", s.RunnerImage, "yuba", "operator", "pod", "fetch")
	fetch.VolumeMounts = append(fetch.VolumeMounts,
		corev1.VolumeMount{Name: "yuba-fetch", MountPath: protocol.RequestDir, ReadOnly: true},
		corev1.VolumeMount{Name: "yuba-fetch", MountPath: "/etc/passwd", SubPath: passwdKey, ReadOnly: true},
		corev1.VolumeMount{Name: "yuba-fetch-private", MountPath: protocol.PrivateDir})
	job.first = append(job.first, fetch)
	return nil
}
