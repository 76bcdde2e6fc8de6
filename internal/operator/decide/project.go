package decide

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/dag"
	"github.com/yuba/yuba/internal/runner/protocol"
)

// PathOf is the folder of a Stack that comes from git, from the top of its repository.
func PathOf(stack *v1alpha1.Stack) string {
	if stack.Spec.Source.Git == nil {
		return ""
	}
	return path.Clean(string(stack.Spec.Source.Git.Path))
}

// ProjectStacks gives the Stacks that a Project should have at a revision, each after those that it
// depends on. Those of existing that have vanished come last, flagged and suspended.
// The search that found them compared the revision with base.
func ProjectStacks(project *v1alpha1.Project, base, revision string, found []protocol.FoundStack, existing []v1alpha1.Stack) ([]*v1alpha1.Stack, error) {
	graph, byPath := dag.Graph[string]{}, map[string]protocol.FoundStack{}
	for _, stack := range found {
		graph[stack.Path], byPath[stack.Path] = slices.Concat(stack.Reads, stack.After), stack
	}
	order, err := graph.Order()
	if err != nil {
		return nil, err
	}
	left := followMoves(existing, found, base, revision)
	names := stackNames(project, order, left)
	linker := newLinker(project, base, revision, byPath, names, existing)
	var stacks []*v1alpha1.Stack
	appeared := map[string]bool{}
	for _, folder := range order {
		stack := cmp.Or(left[folder].DeepCopy(), &v1alpha1.Stack{ObjectMeta: metav1.ObjectMeta{Namespace: project.Namespace, Name: names[folder]}})
		delete(left, folder)
		appeared[stack.Name] = stack.UID == "" || IsVanished(stack)
		seen := byPath[folder]
		if git := stack.Spec.Source.Git; git != nil && git.Commit != base && git.Commit != revision {
			// It moved to a commit that not all Stacks reached, and the comparison says nothing of that one.
			seen.Affected = true
		}
		if err := describe(stack, project, revision, seen, names); err != nil {
			return nil, err
		}
		linker.link(stack, seen)
		stacks = append(stacks, stack)
	}
	for _, folder := range slices.Sorted(maps.Keys(left)) {
		stack := left[folder].DeepCopy()
		Restrict(stack, project)
		metav1.SetMetaDataLabel(&stack.ObjectMeta, v1alpha1.LabelVanished, "true")
		metav1.SetMetaDataAnnotation(&stack.ObjectMeta, v1alpha1.AnnotationProjectDeletionPolicy, string(project.Spec.Template.DeletionPolicy))
		Suspend(stack, true)
		stacks = append(stacks, stack)
	}
	markSuccessors(stacks, appeared)
	return stacks, nil
}

// KeepUnreadable fills a search in from the one before, where files cannot be read now. The units of a broken stack
// file stay, each with its problem, since a typo must not make them vanish.
func KeepUnreadable(found, before []protocol.FoundStack, brokenStackFiles map[string]string) []protocol.FoundStack {
	found, at := slices.Clone(found), map[string]int{}
	for i, stack := range found {
		at[stack.Path] = i
	}
	for _, stack := range before {
		if i, listed := at[stack.Path]; listed {
			found[i].ReadsOutside = found[i].ReadsOutside || found[i].Problem != "" && stack.ReadsOutside
			continue
		}
		for folder := path.Dir(stack.Path); folder != "." && folder != "/"; folder = path.Dir(folder) {
			if problem := brokenStackFiles[folder]; problem != "" {
				found = append(found, protocol.FoundStack{Path: stack.Path, Affected: true, ReadsOutside: stack.ReadsOutside, Problem: problem})
				break
			}
		}
	}
	return found
}

// stackNames keeps the names that Stacks have, since the default backend goes by them. A new Stack is
// named after its folder, with a hash if that would be ambiguous.
func stackNames(project *v1alpha1.Project, folders []string, existing map[string]*v1alpha1.Stack) map[string]string {
	names, uses := map[string]string{}, map[string]int{}
	for folder, stack := range existing {
		names[folder] = stack.Name
		uses[stack.Name]++
	}
	for _, folder := range folders {
		uses[Shorten(plainName(project, folder), 63)]++
	}
	for _, folder := range folders {
		switch name := Shorten(plainName(project, folder), 63); {
		case names[folder] != "":
		case uses[name] > 1:
			names[folder] = hashed(name, folder, 63)
		default:
			names[folder] = name
		}
	}
	return names
}

func plainName(project *v1alpha1.Project, folder string) string {
	root := path.Clean(string(project.Spec.Source.Git.Path))
	if folder == root {
		return project.Name
	}
	return project.Name + "-" + strings.NewReplacer(".terragrunt-stack/", "", "/", "-").Replace(strings.TrimPrefix(folder, root+"/"))
}

func describe(stack *v1alpha1.Stack, project *v1alpha1.Project, revision string, found protocol.FoundStack, names map[string]string) error {
	if found.Affected || stack.Annotations[v1alpha1.AnnotationAffectedBy] == "" || stack.Labels[v1alpha1.LabelVanished] != "" {
		metav1.SetMetaDataAnnotation(&stack.ObjectMeta, v1alpha1.AnnotationAffectedBy, revision)
	}
	if rerun := project.Annotations[v1alpha1.AnnotationRerun]; rerun != "" {
		metav1.SetMetaDataAnnotation(&stack.ObjectMeta, AnnotationProjectRerun, rerun)
	}
	if found.State != "" {
		metav1.SetMetaDataAnnotation(&stack.ObjectMeta, v1alpha1.AnnotationState, found.State)
	}
	metav1.SetMetaDataLabel(&stack.ObjectMeta, v1alpha1.LabelProject, project.Name)
	delete(stack.Labels, v1alpha1.LabelVanished)
	delete(stack.Annotations, v1alpha1.AnnotationProjectDeletionPolicy)
	spec, before := project.Spec.DeepCopy(), stack.Spec
	stack.Spec = v1alpha1.StackSpec{
		Source:         v1alpha1.Source{Git: &v1alpha1.GitSource{URL: spec.Source.Git.URL, Commit: revision, Path: v1alpha1.RelativePath(found.Path)}},
		GitCredentials: spec.GitCredentials, Settings: spec.Template,
		// These are the settings that users give to a Project's Stack itself.
		Outputs: stack.Spec.Outputs, Suspend: stack.Spec.Suspend,
	}
	Suspend(stack, spec.Suspend)
	if backend := stack.Spec.Backend; backend != nil && len(backend.Config) > 0 {
		return fmt.Errorf("spec.template.backend.config would give every stack the same state. Remove it, or use remote_state in the repository")
	}
	if delete(stack.Annotations, AnnotationProblem); found.Problem != "" {
		// What could not be read is taken to be as it was.
		stack.Annotations[AnnotationProblem] = found.Problem
		stack.Spec.Backend, stack.Spec.DependsOn = cmp.Or(before.Backend, stack.Spec.Backend), before.DependsOn
		return nil
	}
	if found.SecretSuffix != "" {
		stack.Spec.Backend = &v1alpha1.Backend{Type: "kubernetes", Config: map[string]apiextensionsv1.JSON{"secret_suffix": {Raw: []byte(strconv.Quote(found.SecretSuffix))}}}
	}
	for _, folder := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(found.Reads, found.After)))) {
		// The runner reads the outputs of a stack outside the Project from that stack's own backend.
		if names[folder] == "" {
			continue
		}
		dependency := v1alpha1.Dependency{Name: names[folder]}
		if slices.Contains(found.Reads, folder) {
			dependency.Path, dependency.Outputs = v1alpha1.RelativePath(folder), found.Outputs[folder]
		}
		stack.Spec.DependsOn = append(stack.Spec.DependsOn, dependency)
	}
	return nil
}

// AnnotationProjectRerun passes a Project's rerun annotation to its Stacks, leaving theirs to users.
const AnnotationProjectRerun = "yuba.dev/project-rerun"

// AnnotationProblem says why the files of a Project's Stack cannot be read.
const AnnotationProblem = "yuba.dev/problem"

// Dependencies names the Stacks that a spec waits for, sorted.
func Dependencies(spec *v1alpha1.StackSpec) []string {
	var names []string
	for _, dependency := range spec.DependsOn {
		names = append(names, dependency.Name)
	}
	for _, variable := range spec.Variables {
		if variable.ValueFrom != nil && variable.ValueFrom.StackOutput != nil {
			names = append(names, variable.ValueFrom.StackOutput.Name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
