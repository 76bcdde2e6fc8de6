package operator

import (
	"context"
	"encoding/json"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/runner/protocol"
	"github.com/yuba/yuba/internal/runner/remote"
)

// resolved is a spec with everything that it names.
type resolved struct {
	spec        *v1alpha1.StackSpec
	inputs      protocol.Inputs
	credentials []remote.Credential
	// objects are those that were read, and gone those of them that came from memory, whole or in part.
	objects map[string]data
	gone    map[string]bool
	// secretVariables may end up in state. otherSecrets are credentials, which only need hiding.
	secretVariables, otherSecrets []string
	// podInputs are what the pod reads that should cause a Run when it changes. Rotated credentials should not.
	podInputs map[string][]byte
}

// resolver reads what a spec names. Its first failure is kept in err, and ends all reading.
type resolver struct {
	scope
	resolved
	ctx context.Context
	// fallbacks stand in for objects and keys that no longer exist. The first to have one wins.
	fallbacks []map[string]data
	err       error
}

func (s scope) resolve(ctx context.Context, spec *v1alpha1.StackSpec, fallbacks ...map[string]data) (*resolved, error) {
	r := &resolver{scope: s, ctx: ctx, fallbacks: fallbacks}
	r.resolved = resolved{spec: spec, objects: map[string]data{}, gone: map[string]bool{}, podInputs: map[string][]byte{}}
	r.inputs.Downloads, r.inputs.Backend, r.inputs.StateSecret = spec.Downloads, spec.Backend, s.stateSecret(spec)
	r.source()
	r.gitCredentials()
	r.variables()
	r.dependencies()
	r.scripts()
	r.policy()
	r.pod()
	if r.err != nil {
		return nil, r.err
	}
	return &r.resolved, nil
}

func (r *resolver) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// find returns an object's content, or nil if there is no such object.
func (r *resolver) find(kind, name string) data {
	id := reference(kind, name)
	if content, known := r.objects[id]; known || r.err != nil {
		return content
	}
	content, err := r.read(kind, name)
	r.fail(err)
	for _, fallback := range r.fallbacks {
		if content == nil && fallback[id] != nil {
			content, r.gone[id] = maps.Clone(fallback[id]), true
		}
	}
	if content != nil {
		r.objects[id] = content
	}
	return content
}

func (r *resolver) read(kind, name string) (data, error) {
	content := data{}
	switch kind {
	case kindSecret:
		var secret corev1.Secret
		if exists, err := r.get(r.ctx, name, &secret); !exists {
			return nil, err
		}
		maps.Copy(content, secret.Data)
	case kindConfigMap:
		var configMap corev1.ConfigMap
		if exists, err := r.get(r.ctx, name, &configMap); !exists {
			return nil, err
		}
		maps.Copy(content, configMap.BinaryData)
		for key, text := range configMap.Data {
			content[key] = []byte(text)
		}
	case kindStack:
		other, err := r.stackScope(r.namespace, name).recall(r.ctx)
		if err != nil || other.Outputs == nil {
			return nil, err
		}
		for key, output := range other.Outputs {
			if content[key], err = json.Marshal(output); err != nil {
				return nil, err
			}
		}
	}
	return content, nil
}

func (r *resolver) object(kind, name string) data {
	content := r.find(kind, name)
	if content == nil {
		r.fail(waiting(v1alpha1.ReasonInputMissing, "%s %s does not exist", kind, name))
	}
	return content
}

// restore takes from memory those wanted keys that an object has lost, so that they are kept again.
// Others stay away: a key such as a session token may have been removed to mend the credentials.
func (r *resolver) restore(kind, name string, wanted func(key string) bool) {
	id, content := reference(kind, name), r.find(kind, name)
	for _, fallback := range r.fallbacks {
		for key, value := range fallback[id] {
			if _, exists := content[key]; !exists && content != nil && wanted(key) {
				content[key], r.gone[id] = value, true
			}
		}
	}
}

// keys lists those of an object that is read as a whole.
func (r *resolver) keys(kind, name string) []string {
	r.restore(kind, name, func(string) bool { return true })
	return slices.Sorted(maps.Keys(r.object(kind, name)))
}

func (r *resolver) value(kind string, ref *v1alpha1.KeyReference) []byte {
	if _, exists := r.find(kind, ref.Name)[ref.Key]; !exists {
		r.restore(kind, ref.Name, func(key string) bool { return key == ref.Key })
	}
	value, exists := r.object(kind, ref.Name)[ref.Key]
	if !exists {
		what := map[bool]string{true: "output", false: "key"}[kind == kindStack]
		r.fail(waiting(v1alpha1.ReasonInputMissing, "%s %s has no %s %s", kind, ref.Name, what, ref.Key))
	}
	return value
}

// key is a value that must be text.
func (r *resolver) key(kind string, ref *v1alpha1.KeyReference) string {
	if ref == nil {
		return ""
	}
	value := r.value(kind, ref)
	if !utf8.Valid(value) {
		r.fail(stalled(v1alpha1.ReasonInvalidSpec, "Key %s of %s %s is not UTF-8 text", ref.Key, kind, ref.Name))
	}
	return string(value)
}

func (r *resolver) source() {
	switch source := r.spec.Source; {
	case source.Git != nil:
		r.inputs.Git = &protocol.Git{URL: source.Git.URL, Path: path.Clean(string(source.Git.Path))}
	case source.Module != nil:
		r.inputs.Module = source.Module
	case source.ConfigMap != nil:
		r.inputs.Files = r.object(kindConfigMap, source.ConfigMap.Name)
	default:
		r.inputs.Files = data{}
		for _, name := range slices.Sorted(maps.Keys(source.Inline)) {
			if !filepath.IsLocal(name) {
				r.fail(stalled(v1alpha1.ReasonInvalidSpec, "spec.source.inline: %q is not a relative path inside the module", name))
			}
			r.inputs.Files[name] = []byte(source.Inline[name])
		}
	}
}

func (r *resolver) gitCredentials() {
	secret := func(ref *v1alpha1.KeyReference) string {
		value := r.key(kindSecret, ref)
		r.otherSecrets = append(r.otherSecrets, value)
		return value
	}
	for _, given := range r.spec.GitCredentials {
		credential := remote.Credential{Host: string(given.Host)}
		if https := given.HTTPS; https != nil {
			credential.Username, credential.Token = https.Username, secret(&https.Token)
			credential.CertificateAuthority = r.key(kindSecret, https.CertificateAuthority)
		}
		if ssh := given.SSH; ssh != nil {
			credential.PrivateKey, credential.KnownHosts = secret(&ssh.PrivateKey), r.key(kindSecret, &ssh.KnownHosts)
			if jump := ssh.JumpHost; jump != nil {
				credential.Jump = &remote.Jump{Host: string(jump.Host), User: jump.User, Port: jump.Port, PrivateKey: secret(jump.PrivateKey)}
			}
		}
		r.credentials = append(r.credentials, credential)
	}
}

func (r *resolver) variables() {
	r.inputs.Variables = map[string]protocol.Variable{}
	text := func(kind string, ref *v1alpha1.KeyReference) string {
		value := r.key(kind, ref)
		if kind == kindSecret {
			r.secretVariables = append(r.secretVariables, value)
		}
		return value
	}
	for _, from := range r.spec.VariablesFrom {
		kind, ref := kindSecret, from.SecretRef
		if ref == nil {
			kind, ref = kindConfigMap, from.ConfigMapRef
		}
		for _, key := range r.keys(kind, ref.Name) {
			r.inputs.Variables[key] = protocol.Variable{Text: text(kind, &v1alpha1.KeyReference{Name: ref.Name, Key: key}), Optional: true}
		}
	}
	for _, given := range r.spec.Variables {
		var variable protocol.Variable
		// The schema cannot say this, because CEL does not see a field that takes any type.
		switch from := given.ValueFrom; {
		case (from == nil) == (given.Value == nil):
			r.fail(stalled(v1alpha1.ReasonInvalidSpec, "Variable %s needs exactly one of value and valueFrom", given.Name))
		case from == nil:
			variable.JSON = given.Value.Raw
		case from.SecretKeyRef != nil:
			variable.Text = text(kindSecret, from.SecretKeyRef)
		case from.ConfigMapKeyRef != nil:
			variable.Text = text(kindConfigMap, from.ConfigMapKeyRef)
		default:
			variable.JSON = r.output(from.StackOutput.Name, from.StackOutput.Output).Value
		}
		r.inputs.Variables[given.Name] = variable
	}
}

func (r *resolver) output(stack, name string) (output protocol.Output) {
	if encoded := r.key(kindStack, &v1alpha1.KeyReference{Name: stack, Key: name}); r.err == nil {
		r.fail(json.Unmarshal([]byte(encoded), &output))
	}
	if output.Sensitive {
		var text string
		if json.Unmarshal(output.Value, &text) != nil {
			text = string(output.Value)
		}
		r.secretVariables = append(r.secretVariables, text)
	}
	return output
}

func (r *resolver) dependencies() {
	r.inputs.Dependencies = map[string]protocol.Outputs{}
	for _, dependency := range r.spec.DependsOn {
		if dependency.Path == "" {
			continue
		}
		outputs := protocol.Outputs{}
		for _, name := range r.keys(kindStack, dependency.Name) {
			outputs[name] = r.output(dependency.Name, name)
		}
		r.inputs.Dependencies[path.Clean(string(dependency.Path))] = outputs
	}
}

func (r *resolver) scripts() {
	images := scriptImages(r.spec.Scripts)
	for _, given := range r.spec.Scripts {
		script := protocol.Script{Name: given.Name, When: given.When, Text: given.Inline + r.key(kindConfigMap, given.ConfigMapKeyRef)}
		if given.Image != "" {
			script.Container = scriptContainer(slices.Index(images, given.Image))
		}
		r.inputs.Scripts = append(r.inputs.Scripts, script)
	}
}

func (r *resolver) policy() {
	if given := r.spec.Policy; given != nil {
		if r.inputs.Policy = (&protocol.Policy{Commands: given.Commands}); given.ConfigMapRef != nil {
			r.inputs.Policy.Files = r.object(kindConfigMap, given.ConfigMapRef.Name)
		}
	}
}

func (r *resolver) pod() {
	for _, use := range podUses(r.spec.PodTemplate) {
		isVariable := func(key string) bool {
			return (use.key == "" || key == use.key) && strings.HasPrefix(use.variable+key, "TF_VAR_")
		}
		r.restore(use.kind, *use.name, isVariable)
		content := r.find(use.kind, *use.name)
		if use.optional == nil || !*use.optional {
			content = r.object(use.kind, *use.name)
			switch ref := (&v1alpha1.KeyReference{Name: *use.name, Key: use.key}); {
			case use.key == "":
			case use.variable == "":
				r.value(use.kind, ref) // A file need not be text.
			default:
				r.key(use.kind, ref)
			}
		}
		for _, key := range slices.Sorted(maps.Keys(content)) {
			if use.key != "" && key != use.key {
				continue
			}
			if use.kind == kindConfigMap || isVariable(key) {
				r.podInputs[reference(use.kind, *use.name)+"/"+key] = content[key]
			}
			if use.kind == kindSecret && isVariable(key) {
				r.secretVariables = append(r.secretVariables, string(content[key]))
			} else if use.kind == kindSecret && utf8.Valid(content[key]) {
				r.otherSecrets = append(r.otherSecrets, string(content[key]))
			}
		}
	}
}
