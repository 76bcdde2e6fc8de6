package operator

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/operator/decide"
)

const (
	kindSecret    = "Secret"
	kindConfigMap = "ConfigMap"
	kindStack     = "Stack"
)

func reference(kind, name string) string { return kind + "/" + name }

// references lists the objects whose change may matter to a spec.
func references(spec *v1alpha1.StackSpec) []string {
	var found []string
	addKey := func(kind string, ref *v1alpha1.KeyReference) {
		if ref != nil {
			found = append(found, reference(kind, ref.Name))
		}
	}
	add := func(kind string, ref *v1alpha1.Reference) {
		if ref != nil {
			found = append(found, reference(kind, ref.Name))
		}
	}
	add(kindConfigMap, spec.Source.ConfigMap)
	for _, name := range decide.Dependencies(spec) {
		found = append(found, reference(kindStack, name))
	}
	if spec.Outputs != nil && spec.Outputs.SecretName != "" {
		found = append(found, reference(kindSecret, spec.Outputs.SecretName))
	}
	for _, credential := range spec.GitCredentials {
		if https := credential.HTTPS; https != nil {
			addKey(kindSecret, &https.Token)
			addKey(kindSecret, https.CertificateAuthority)
		}
		if ssh := credential.SSH; ssh != nil {
			addKey(kindSecret, &ssh.PrivateKey)
			addKey(kindSecret, &ssh.KnownHosts)
			if ssh.JumpHost != nil {
				addKey(kindSecret, ssh.JumpHost.PrivateKey)
			}
		}
	}
	for _, variable := range spec.Variables {
		if from := variable.ValueFrom; from != nil {
			addKey(kindSecret, from.SecretKeyRef)
			addKey(kindConfigMap, from.ConfigMapKeyRef)
		}
	}
	for _, from := range spec.VariablesFrom {
		add(kindSecret, from.SecretRef)
		add(kindConfigMap, from.ConfigMapRef)
	}
	if spec.Policy != nil {
		add(kindConfigMap, spec.Policy.ConfigMapRef)
	}
	for _, script := range spec.Scripts {
		addKey(kindConfigMap, script.ConfigMapKeyRef)
	}
	for _, use := range podUses(spec.PodTemplate) {
		found = append(found, reference(use.kind, *use.name))
	}
	return found
}

// podUse is a Secret or ConfigMap that the kubelet reads for a pod.
type podUse struct {
	kind string
	// name points into the template, so that a stand-in can be put in its place.
	name     *string
	optional *bool
	// key is the only one that is used, or empty for all.
	key string
	// variable is the environment variable that the key becomes, or the prefix of those that all keys become.
	variable string
}

func podUses(template *v1alpha1.PodTemplate) []podUse {
	if template == nil {
		return nil
	}
	uses := envUses(template.Env, template.EnvFrom)
	for _, sidecar := range template.Sidecars {
		uses = append(uses, envUses(sidecar.Env, sidecar.EnvFrom)...)
	}
	for _, volume := range template.Volumes {
		if from := volume.Secret; from != nil {
			uses = append(uses, fileUses(kindSecret, &from.SecretName, from.Optional, from.Items)...)
		}
		if from := volume.ConfigMap; from != nil {
			uses = append(uses, fileUses(kindConfigMap, &from.Name, from.Optional, from.Items)...)
		}
		if volume.Projected == nil {
			continue
		}
		for _, source := range volume.Projected.Sources {
			if from := source.Secret; from != nil {
				uses = append(uses, fileUses(kindSecret, &from.Name, from.Optional, from.Items)...)
			}
			if from := source.ConfigMap; from != nil {
				uses = append(uses, fileUses(kindConfigMap, &from.Name, from.Optional, from.Items)...)
			}
		}
	}
	return uses
}

// fileUses are those of a volume, which the kubelet does not mount while one of its items is missing.
func fileUses(kind string, name *string, optional *bool, items []corev1.KeyToPath) []podUse {
	if len(items) == 0 {
		return []podUse{{kind: kind, name: name, optional: optional}}
	}
	var uses []podUse
	for _, item := range items {
		uses = append(uses, podUse{kind: kind, name: name, optional: optional, key: item.Key})
	}
	return uses
}

func envUses(env []corev1.EnvVar, envFrom []corev1.EnvFromSource) []podUse {
	var uses []podUse
	for _, variable := range env {
		if variable.ValueFrom == nil {
			continue
		}
		if from := variable.ValueFrom.SecretKeyRef; from != nil {
			uses = append(uses, podUse{kindSecret, &from.Name, from.Optional, from.Key, variable.Name})
		}
		if from := variable.ValueFrom.ConfigMapKeyRef; from != nil {
			uses = append(uses, podUse{kindConfigMap, &from.Name, from.Optional, from.Key, variable.Name})
		}
	}
	for _, source := range envFrom {
		if from := source.SecretRef; from != nil {
			uses = append(uses, podUse{kindSecret, &from.Name, from.Optional, "", source.Prefix})
		}
		if from := source.ConfigMapRef; from != nil {
			uses = append(uses, podUse{kindConfigMap, &from.Name, from.Optional, "", source.Prefix})
		}
	}
	return uses
}
