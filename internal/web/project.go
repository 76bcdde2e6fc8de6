package web

import (
	"cmp"
	"context"
	"html/template"
	"net/url"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/forge"
	"github.com/yuba/yuba/internal/graph"
)

type projectView struct {
	controls
	Git      v1alpha1.GitSource
	Settings v1alpha1.Settings
	Warnings []string
	// Waiting are the Changes that wait for approval.
	Waiting         []*row
	Graph           picture
	Tallies         []tally
	Changes, Stacks portion[*row]
}

// A picture is a graph, and where each of its nodes leads.
type picture struct {
	Viewer template.HTML
	Links  map[string]string
}

func (s *server) project(ctx context.Context, v visit) (page, error) {
	project, err := v.yuba.Projects(v.namespace).Get(ctx, v.name, metav1.GetOptions{})
	if err != nil {
		return page{}, err
	}
	shown := projectView{Git: withoutUser(project.Spec.Source.Git), Settings: project.Spec.Template}
	if shown.controls, err = v.controls(ctx, projectRow(project)); err != nil {
		return page{}, err
	}
	rows, warnings, err := s.index.visibleTo(ctx, v.person, func(r *row) bool { return r.Namespace == v.namespace && r.Project == v.name })
	if err != nil {
		return page{}, err
	}
	members, history := only(rows, func(r *row) bool { return r.Resource == stacks }), only(rows, func(r *row) bool { return r.Resource == changes })
	slices.SortFunc(history, newestFirst)
	shown.Warnings, shown.Tallies, shown.Waiting = warnings, tallies(members), only(history, func(r *row) bool { return r.State == waiting })
	if shown.State == waiting && len(shown.Waiting) > 0 {
		shown.Message = "" // The Change is offered with a button, and not with a command.
	}
	if pulls := meta.FindStatusCondition(project.Status.Conditions, v1alpha1.ConditionPullRequestsReady); pulls != nil && pulls.Status == metav1.ConditionFalse {
		shown.Warnings = append(shown.Warnings, "Pull requests: "+pulls.Message)
	}
	shown.Changes, shown.Stacks = portionOf(v, "changes", 6, history), portionOf(v, "stacks", 50, members)

	var boxes []box
	for _, r := range members {
		boxes = append(boxes, box{r.Name, r.Path, r.State, r.Link(), r.needs})
	}
	shown.Graph, err = draw(boxes, string(project.Spec.Source.Git.Path), states)
	return page{template: "project", Title: project.Name, Trail: shown.trail(), Data: shown}, err
}

// A box is one stack of a picture. Needs are the names of others.
type box struct {
	name, folder, class, link string
	needs                     []string
}

// draw names the boxes by their folders below root.
func draw(boxes []box, root string, urgency []string) (p picture, err error) {
	ids := map[string]string{}
	var nodes []graph.Node
	var edges []graph.Edge
	p.Links = map[string]string{}
	for _, b := range boxes {
		id := strings.TrimPrefix(path.Clean(b.folder), path.Clean(root)+"/")
		if id == path.Clean(root) || p.Links[id] != "" {
			id = b.name
		}
		ids[b.name], p.Links[id], nodes = id, b.link, append(nodes, graph.Node{ID: id, Class: b.class})
	}
	for _, b := range boxes {
		for _, need := range b.needs {
			edges = append(edges, graph.Edge{From: ids[b.name], To: ids[need]})
		}
	}
	if len(nodes) > 0 {
		p.Viewer, err = graph.BareViewer(nodes, edges, urgency)
	}
	return p, err
}

// publicForges are known without a Project's saying so.
var publicForges = []string{"https://github.com", "https://gitlab.com", "https://codeberg.org"}

// commitLink is a commit's page, if the repository is known to be on a forge. All three have it at the same path.
func commitLink(project *v1alpha1.Project, commit string) string {
	settings := cmp.Or(project.Spec.PullRequests, &v1alpha1.PullRequests{Forge: string(forge.GitLab)}) // Its names are the freest.
	at, err := forge.Locate(forge.Kind(settings.Forge), settings.URL, settings.Repository, project.Spec.Source.Git.URL)
	if err != nil || project.Spec.PullRequests == nil && !slices.Contains(publicForges, at.URL) {
		return ""
	}
	return at.URL + "/" + at.Repository + "/commit/" + url.PathEscape(commit)
}

// withoutUser drops the user and the query from an address, since some forges take a token there.
func withoutUser(git v1alpha1.GitSource) v1alpha1.GitSource {
	git.URL, _, _ = strings.Cut(git.URL, "?")
	if scheme, rest, found := strings.Cut(git.URL, "://"); found {
		authority, _, _ := strings.Cut(rest, "/")
		git.URL = scheme + "://" + rest[strings.LastIndex(authority, "@")+1:]
	}
	return git
}
