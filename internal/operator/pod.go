package operator

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/runner/mirror"
	"github.com/yuba/yuba/internal/runner/protocol"
	"github.com/yuba/yuba/internal/runner/remote"
)

const (
	runnerUser = 65532
	// Tofu lets the operations under way finish before it saves state, and cloud ones take minutes.
	defaultGraceSeconds = 900
	copiedYuba          = protocol.WorkDir + "/bin/yuba"
	passwdKey           = "passwd"
)

func scriptImages(scripts []v1alpha1.Script) []string {
	var images []string
	for _, script := range scripts {
		if script.Image != "" && !slices.Contains(images, script.Image) {
			images = append(images, script.Image)
		}
	}
	return images
}

func scriptContainer(index int) string { return fmt.Sprintf("yuba-scripts-%d", index) }

// passwd gives the pod's user a name, without which ssh refuses to run in an image that is not yuba's.
func passwd(template *v1alpha1.PodTemplate) []byte {
	user := int64(runnerUser)
	if template.SecurityContext != nil && template.SecurityContext.RunAsUser != nil {
		user = *template.SecurityContext.RunAsUser
	}
	return fmt.Appendf(nil, "root:x:0:0::/root:/bin/sh\nyuba:x:%d:%[1]d::%s/home:/bin/sh\n", user, protocol.WorkDir)
}

// podTemplate is a runner's pod.
func (o Options) podTemplate(job *launch, meta metav1.ObjectMeta, account string) corev1.PodTemplateSpec {
	template := job.template
	annotations := map[string]string{
		"cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
		"karpenter.sh/do-not-disrupt":                    "true",
		"kubectl.kubernetes.io/default-container":        protocol.Container,
	}
	maps.Copy(annotations, template.Annotations)
	labels := map[string]string{}
	maps.Copy(labels, template.Labels)
	maps.Copy(labels, meta.Labels)
	runner, helpers := o.containers(job)
	return corev1.PodTemplateSpec{
		// The finalizer keeps a deleted pod in sight until its kubelet has said that it ended.
		ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: annotations, Finalizers: []string{v1alpha1.Finalizer}},
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever, ServiceAccountName: account, AutomountServiceAccountToken: new(true), EnableServiceLinks: new(false),
			InitContainers: slices.Concat(job.first, helpers), Containers: []corev1.Container{runner}, Volumes: append(ownVolumes(job), template.Volumes...),
			SecurityContext: cmp.Or(template.SecurityContext, &corev1.PodSecurityContext{
				RunAsNonRoot: new(true), RunAsUser: new(int64(runnerUser)), RunAsGroup: new(int64(runnerUser)), FSGroup: new(int64(runnerUser)),
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			}),
			TerminationGracePeriodSeconds: cmp.Or(template.TerminationGracePeriodSeconds, new(int64(defaultGraceSeconds))),
			ImagePullSecrets:              template.ImagePullSecrets, PriorityClassName: template.PriorityClassName,
			NodeSelector: template.NodeSelector, Tolerations: template.Tolerations, Affinity: template.Affinity,
		},
	}
}

// containers gives the runner, and the init containers and sidecars that go before it.
func (o Options) containers(job *launch) (runner corev1.Container, helpers []corev1.Container) {
	template := job.template
	image := cmp.Or(template.Image, o.RunnerImage)
	if template.TofuVersion != "" {
		image = o.TofuImage + ":" + template.TofuVersion
	}
	program, images := copiedYuba, scriptImages(job.scripts)
	if image == o.RunnerImage {
		program = "yuba"
	}
	if program == copiedYuba || len(images) > 0 {
		helpers = append(helpers, container(template, "yuba-copy", o.RunnerImage, "yuba", "operator", "pod", "copy", copiedYuba))
	}
	for _, sidecar := range template.Sidecars {
		sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		sidecar.SecurityContext = cmp.Or(sidecar.SecurityContext, restricted())
		helpers = append(helpers, sidecar)
	}
	for i, image := range images {
		server := container(template, scriptContainer(i), image, copiedYuba, "operator", "pod", "scripts", scriptContainer(i))
		server.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		helpers = append(helpers, server)
	}
	runner = container(template, protocol.Container, image, program, "operator", "pod", "run")
	runner.VolumeMounts = append(runner.VolumeMounts, corev1.VolumeMount{Name: "yuba-request", MountPath: protocol.RequestDir, ReadOnly: true})
	if o.MirrorURL != "" {
		// It goes first, so that a template can set it to nothing.
		runner.Env = slices.Insert(runner.Env, 0, corev1.EnvVar{Name: mirror.Variable, Value: strings.TrimSuffix(o.MirrorURL, "/")})
	}
	usesSSH := slices.ContainsFunc(job.request.Credentials, func(c remote.Credential) bool { return c.PrivateKey != "" })
	if usesSSH && (program == copiedYuba || template.SecurityContext != nil) {
		runner.VolumeMounts = append(runner.VolumeMounts, corev1.VolumeMount{Name: "yuba-request", MountPath: "/etc/passwd", SubPath: passwdKey, ReadOnly: true})
	}
	return runner, helpers
}

func container(template *v1alpha1.PodTemplate, name, image string, command ...string) corev1.Container {
	mounts := append([]corev1.VolumeMount{{Name: "yuba-work", MountPath: protocol.WorkDir}}, template.VolumeMounts...)
	if !slices.ContainsFunc(mounts, func(mount corev1.VolumeMount) bool { return mount.MountPath == "/tmp" }) {
		mounts = append(mounts, corev1.VolumeMount{Name: "yuba-tmp", MountPath: "/tmp"})
	}
	env := []corev1.EnvVar{{Name: protocol.PodVariable, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}}}
	if !slices.ContainsFunc(template.Env, func(variable corev1.EnvVar) bool { return variable.Name == "HOME" }) {
		env = append(env, corev1.EnvVar{Name: "HOME", Value: protocol.WorkDir + "/home"})
	}
	// No limit: a runner that is killed for its memory in mid-apply loses state.
	requests := &corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("50m"), corev1.ResourceMemory: resource.MustParse("128Mi")}}
	return corev1.Container{
		Name: name, Image: image, ImagePullPolicy: template.ImagePullPolicy, Command: command, WorkingDir: protocol.WorkDir,
		Env: append(env, template.Env...), EnvFrom: template.EnvFrom, VolumeMounts: mounts,
		Resources: *cmp.Or(template.Resources, requests), SecurityContext: restricted(),
	}
}

func restricted() *corev1.SecurityContext {
	return &corev1.SecurityContext{AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}}
}

func ownVolumes(job *launch) []corev1.Volume {
	sources := []corev1.VolumeProjection{{Secret: &corev1.SecretProjection{LocalObjectReference: corev1.LocalObjectReference{Name: requestName(job.request.Job)}}}}
	for i, name := range job.rescued {
		sources = append(sources, corev1.VolumeProjection{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: name},
			Items:                []corev1.KeyToPath{{Key: protocol.RescuedKey, Path: protocol.RescuedFile(i)}},
		}})
	}
	return []corev1.Volume{
		{Name: "yuba-work", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
		{Name: "yuba-tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
		{Name: "yuba-request", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: sources}}},
	}
}
