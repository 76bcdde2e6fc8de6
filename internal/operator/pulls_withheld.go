package operator

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/redact"
	"github.com/yuba/yuba/internal/runner/protocol"
)

// hideWithheld hides the secrets that a Job was not given. It could not, yet the state that it read may hold them.
func (s scope) hideWithheld(ctx context.Context, projectName, stack string, seen *sighting) error {
	project := &v1alpha1.Project{}
	if exists, err := s.get(ctx, projectName, project); !exists {
		return cmp.Or(err, error(stalled(v1alpha1.ReasonInputMissing, "Project %s does not exist", projectName)))
	}
	r := s.newReader(ctx)
	r.spec, r.podInputs = &v1alpha1.StackSpec{Settings: project.Spec.Template}, data{}
	r.variables()
	if r.pod(); r.err != nil {
		return r.err
	}
	values := slices.Concat(r.secretVariables, r.otherSecrets)
	if stack != "" {
		// The state may be from before a secret was changed.
		earlier, err := s.stackScope(s.namespace, stack).recall(ctx)
		if err != nil {
			return err
		}
		values = append(values, earlier.Secrets...)
	}
	var secrets redact.Set
	for _, value := range values {
		secrets.Add(value)
	}
	report := cmp.Or(seen.Report, &protocol.Report{})
	plan := cmp.Or(report.Plan, &v1alpha1.Plan{})
	texts := []*string{&seen.Message, &report.PlanText, &report.Denial, &plan.Cause}
	for _, changes := range [][]v1alpha1.Change{report.Destroys, plan.Changes} {
		for i := range changes {
			texts = append(texts, &changes[i].Address)
		}
	}
	for _, text := range texts {
		*text = secrets.Diff(*text)
	}
	return nil
}

// withheld names the variables to which the Project gives a value that its pull requests do not get.
func (r *resolver) withheld(project *v1alpha1.Project) []string {
	given := r.variableNames(&previewProject(project).Spec.Template)
	names := slices.DeleteFunc(r.variableNames(&project.Spec.Template), func(name string) bool { return slices.Contains(given, name) })
	slices.Sort(names)
	return slices.Compact(names)
}

func (r *resolver) variableNames(settings *v1alpha1.Settings) (names []string) {
	for _, variable := range settings.Variables {
		names = append(names, variable.Name)
	}
	for _, from := range settings.VariablesFrom {
		if from.SecretRef != nil {
			names = slices.AppendSeq(names, maps.Keys(r.find(kindSecret, from.SecretRef.Name)))
		}
	}
	pod := cmp.Or(settings.PodTemplate, &v1alpha1.PodTemplate{})
	add := func(env string) {
		if name, isVariable := strings.CutPrefix(env, "TF_VAR_"); isVariable {
			names = append(names, name)
		}
	}
	for _, variable := range pod.Env {
		add(variable.Name)
	}
	for _, from := range pod.EnvFrom {
		var content data
		if from.SecretRef != nil {
			content = r.find(kindSecret, from.SecretRef.Name)
		} else if from.ConfigMapRef != nil {
			content = r.find(kindConfigMap, from.ConfigMapRef.Name)
		}
		for key := range content {
			add(from.Prefix + key)
		}
	}
	return names
}
