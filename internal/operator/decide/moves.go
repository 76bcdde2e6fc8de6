package decide

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/runner/protocol"
)

// followMoves gives the existing Stacks by the folders that they have at revision. A Stack follows its folder,
// with its name and state, when moves.hcl says so or when the new folder names the same state. A likeness of files
// is no proof: one service is often removed as another is added.
func followMoves(existing []v1alpha1.Stack, found []protocol.FoundStack, base, revision string) map[string]*v1alpha1.Stack {
	at, present := map[string]*v1alpha1.Stack{}, map[string]bool{}
	for _, stack := range found {
		present[stack.Path] = true
	}
	byState := map[string]*v1alpha1.Stack{}
	for i := range existing {
		stack := &existing[i]
		at[PathOf(stack)] = stack
		if state := stack.Annotations[v1alpha1.AnnotationState]; state != "" && !present[PathOf(stack)] {
			byState[state] = stack
		}
	}
	arriving := map[string]*v1alpha1.Stack{}
	leaving := map[*v1alpha1.Stack]bool{}
	for _, stack := range found {
		from := byState[stack.State]
		// One that is at revision already has the folder that it should have.
		if named := at[stack.MovedFrom]; stack.MovedFrom != "" && named != nil && (commitOf(named) == base && base != revision || IsVanished(named)) {
			from = named
		}
		if from != nil && from.DeletionTimestamp == nil && !leaving[from] && (from.Status.State != nil || at[stack.Path] == nil) {
			arriving[stack.Path], leaving[from] = from, true
		}
	}
	// No Stack that has applied anything is put out of its folder, unless it leaves too.
	for settled := false; !settled; {
		settled = true
		for folder, from := range arriving {
			if there := at[folder]; there != nil && !leaving[there] && there.Status.State != nil {
				delete(arriving, folder)
				leaving[from], settled = false, false
			}
		}
	}
	now := map[string]*v1alpha1.Stack{}
	for folder, stack := range at {
		if from := arriving[folder]; from != nil && !leaving[stack] {
			// It was made before the move was recorded. It is left as vanished, with nothing to destroy.
			stack = stack.DeepCopy()
			stack.Spec.Source.Git.Path, stack.Spec.DeletionPolicy = v1alpha1.RelativePath(".replaced/"+stack.Name), v1alpha1.DeletionOrphan
			delete(stack.Annotations, v1alpha1.AnnotationState)
		}
		if !leaving[stack] {
			now[PathOf(stack)] = stack
		}
	}
	for folder, stack := range arriving {
		now[folder] = stack
	}
	return now
}

func commitOf(stack *v1alpha1.Stack) string {
	if stack.Spec.Source.Git == nil {
		return ""
	}
	return stack.Spec.Source.Git.Commit
}

// IsVanished reports whether a Project's Stack is no longer in git.
func IsVanished(stack *v1alpha1.Stack) bool { return stack.Labels[v1alpha1.LabelVanished] != "" }

func mayHoldResources(stack *v1alpha1.Stack) bool {
	state := stack.Status.State
	return state != nil && (state.Resources > 0 || state.Lineage == "") || stack.Status.Recovery != nil ||
		state == nil && (stack.Status.CurrentRun != "" || stack.Status.FoundResources > 0)
}

// markSuccessors notes, on each Stack whose folder has just appeared, the vanished ones whose folder it may be.
func markSuccessors(stacks []*v1alpha1.Stack, appeared map[string]bool) {
	var vanished []string
	exists := map[string]bool{}
	for _, stack := range stacks {
		if exists[stack.Name] = true; IsVanished(stack) && mayHoldResources(stack) && MergedInto(stack, stacks) == "" {
			vanished = append(vanished, stack.Name)
		}
	}
	for _, stack := range stacks {
		names := slices.DeleteFunc(MayReplace(stack), func(name string) bool {
			// The resources of one that was deleted outlive it, since the note blocks a destroy.
			return !slices.Contains(vanished, name) && (exists[name] || stack.Status.State != nil)
		})
		if appeared[stack.Name] {
			names = vanished
		}
		if delete(stack.Annotations, v1alpha1.AnnotationMayReplace); len(names) > 0 && !IsVanished(stack) {
			metav1.SetMetaDataAnnotation(&stack.ObjectMeta, v1alpha1.AnnotationMayReplace, strings.Join(names, " "))
		}
	}
}

// MergedInto names one of the Stacks whose moves merge a vanished one away, or is "".
func MergedInto(vanished *v1alpha1.Stack, others []*v1alpha1.Stack) string {
	for _, other := range others {
		if _, merges := TakesFrom(other, vanished.Name); merges && !IsVanished(other) {
			return other.Name
		}
	}
	return ""
}

// MayReplace names the vanished Stacks whose folder a Stack may be.
func MayReplace(stack *v1alpha1.Stack) []string {
	return strings.Fields(stack.Annotations[v1alpha1.AnnotationMayReplace])
}

// SameState reports whether two Stacks last applied one state, or copies of one.
func SameState(a, b *v1alpha1.Stack) bool {
	return a.Status.State != nil && b.Status.State != nil && a.Status.State.Lineage != "" && a.Status.State.Lineage == b.Status.State.Lineage
}
