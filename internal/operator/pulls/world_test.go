package pulls

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/forge"
	"github.com/yuba/yuba/internal/forge/client"
	"github.com/yuba/yuba/internal/forge/forgetest"
)

// world is a Tracker on a forge. The test plays the cluster, whose real part e2e/operator tests.
type world struct {
	*testing.T
	forgetest.Site
	tracker *Tracker
	project *v1alpha1.Project
	changes []*v1alpha1.ProjectChange
	texts   map[string]*v1alpha1.PlanText
	made    int
}

const statusName = "yuba/team/prod"

func newWorld(t *testing.T, site forgetest.Site) *world {
	location, _ := site.Access()
	w := &world{T: t, Site: site, texts: map[string]*v1alpha1.PlanText{}, project: &v1alpha1.Project{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "prod"},
		Spec:       v1alpha1.ProjectSpec{PullRequests: &v1alpha1.PullRequests{Forge: string(location.Kind)}},
	}}
	w.start(NewMemory(""))
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) start(memory *Memory) {
	location, token := w.Access()
	now := time.Now
	if standIn, ok := w.Site.(*forgetest.StandIn); ok {
		now = standIn.Now
	}
	remote, err := client.New(client.Config{Location: location, Token: token, Limits: client.NewLimits(location.Kind, now)})
	w.must(err)
	w.tracker = &Tracker{Forge: remote, Cluster: w, Memory: memory, WebURL: "https://yuba.invalid", Now: now}
}

// restart keeps only what is stored.
func (w *world) restart() {
	var memory Memory
	encoded, err := json.Marshal(w.tracker.Memory)
	w.must(err)
	w.must(json.Unmarshal(encoded, &memory))
	w.start(&memory)
}

func (w *world) try() error { return w.tracker.Sync(w.Context(), w.project, true) }

func (w *world) poll() {
	w.Helper()
	w.must(w.try())
}

func (w *world) Changes(context.Context) (list []v1alpha1.ProjectChange, _ error) {
	for _, change := range w.changes {
		list = append(list, *change.DeepCopy())
	}
	return list, nil
}

func (w *world) named(name string) int {
	return slices.IndexFunc(w.changes, func(change *v1alpha1.ProjectChange) bool { return change.Name == name })
}

func (w *world) Create(_ context.Context, change *v1alpha1.ProjectChange) error {
	if w.named(change.Name) >= 0 || len(change.Name) > 40 {
		return fmt.Errorf("the name %s is taken or too long", change.Name)
	}
	w.made++
	change.UID, w.changes = types.UID(fmt.Sprint(w.made)), append(w.changes, change)
	return nil
}

func (w *world) Delete(_ context.Context, change *v1alpha1.ProjectChange) error {
	w.changes = slices.Delete(w.changes, w.named(change.Name), w.named(change.Name)+1)
	return nil
}

func (w *world) Text(_ context.Context, name string) (*v1alpha1.PlanText, error) {
	return w.texts[name], nil
}

func (w *world) Beyond(_ context.Context, later, reviewed *v1alpha1.ProjectChange) ([]string, error) {
	for _, change := range later.Status.Stacks[0].Plan.Changes {
		if !slices.ContainsFunc(reviewed.Status.Stacks[0].Plan.Changes, func(seen v1alpha1.Change) bool { return seen.Address == change.Address }) {
			return []string{"app"}, nil
		}
	}
	return nil, nil
}

func (w *world) Approve(_ context.Context, change *v1alpha1.ProjectChange, users []string) error {
	for _, user := range users {
		change.Status.ForgeApprovals = append(change.Status.ForgeApprovals, v1alpha1.Decision{User: user})
	}
	w.changes[w.named(change.Name)].Status.ForgeApprovals = change.Status.ForgeApprovals
	return nil
}

func (w *world) Link(_ context.Context, change *v1alpha1.ProjectChange, address string) error {
	w.changes[w.named(change.Name)].Annotations = map[string]string{v1alpha1.AnnotationMergedFrom: address}
	return nil
}

func (w *world) previews(number int64) []*v1alpha1.ProjectChange {
	return slices.DeleteFunc(slices.Clone(w.changes), func(change *v1alpha1.ProjectChange) bool {
		return change.Spec.PullRequest == nil || change.Spec.PullRequest.Number != number
	})
}

// give has a Change reach a phase, with a plan that replaces those resources.
func (w *world) give(change *v1alpha1.ProjectChange, phase v1alpha1.ChangePhase, addresses ...string) *v1alpha1.ProjectChange {
	plan := &v1alpha1.Plan{HasChanges: true, Destroy: int32(len(addresses)), TextName: change.Name}
	for _, address := range addresses {
		plan.Changes = append(plan.Changes, v1alpha1.Change{Address: address, Actions: []string{"delete", "create"}})
	}
	change.Status = v1alpha1.ChangeStatus{Phase: phase, Summary: "a summary"}
	if len(addresses) > 0 {
		change.Status.Stacks = []v1alpha1.ChangeStack{{Path: "app", Phase: v1alpha1.StackPlanned, Plan: plan}}
	}
	w.texts[change.Name] = &v1alpha1.PlanText{Text: "the diff", Destroys: plan.Changes}
	return change
}

// plan polls, ends the pull request's newest Change, and has that told.
func (w *world) plan(number int64, addresses ...string) {
	w.Helper()
	w.poll()
	previews := w.previews(number)
	if len(previews) == 0 || previews[len(previews)-1].Status.Phase != "" {
		w.Fatalf("pull request %d has no new Change", number)
	}
	w.give(previews[len(previews)-1], v1alpha1.ChangePlanned, addresses...)
	w.must(w.tracker.Sync(w.Context(), w.project, false))
}

// branchChange adds a Change of the branch.
func (w *world) branchChange(commit string, phase v1alpha1.ChangePhase, addresses ...string) *v1alpha1.ProjectChange {
	change := &v1alpha1.ProjectChange{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("prod-change-", w.made+1)}, Spec: v1alpha1.ChangeSpec{Revision: commit}}
	w.must(w.Create(w.Context(), change))
	return w.give(change, phase, addresses...)
}

// says checks that there is one comment, and what is in it.
func (w *world) says(number int64, parts ...string) forgetest.Note {
	w.Helper()
	notes := w.Notes(forgetest.Bot, number)
	if len(notes) != 1 {
		w.Fatalf("%d comments: %.300v", len(notes), notes)
	}
	for _, part := range parts {
		if !strings.Contains(notes[0].Text, part) {
			w.Fatalf("%q is not in:\n%.3000s", part, notes[0].Text)
		}
	}
	return notes[0]
}

func (w *world) has(number int64, changes int, head string, state forge.State) {
	w.Helper()
	if got, status := len(w.previews(number)), w.Status(head, statusName); got != changes || status != state {
		w.Fatalf("%d Changes and the status %q, not %d and %q", got, status, changes, state)
	}
}
