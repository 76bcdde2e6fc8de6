package graph

import (
	"cmp"
	"embed"
	"html/template"
	"strings"

	"github.com/yuba/yuba/internal/plural"
)

//go:embed page.html viewer.css viewer.js
var pageFiles embed.FS

// Viewer is HTML that shows stacks by folder, for a page that loads nothing. The page then calls the
// script's startViewer. A node needs only an ID, and an edge with an unknown end is left out.
//
// A node's Class is a CSS class, which may set the colour --tone. A closed folder has the class of
// its stacks that comes first in urgency. All classes but the last are also written in the boxes.
func Viewer(nodes []Node, edges []Edge, urgency []string) (template.HTML, error) {
	return stackViewer("viewer", nodes, edges, urgency)
}

// BareViewer is Viewer for a page that loads ViewerAssets by itself.
func BareViewer(nodes []Node, edges []Edge, urgency []string) (template.HTML, error) {
	return stackViewer("bare", nodes, edges, urgency)
}

// ViewerAssets are the viewer's CSS and JavaScript.
func ViewerAssets() (style, script string) {
	css, _ := pageFiles.ReadFile("viewer.css")
	js, _ := pageFiles.ReadFile("viewer.js")
	return string(css), string(js)
}

func stackViewer(name string, nodes []Node, edges []Edge, urgency []string) (template.HTML, error) {
	g := (&Graph{Nodes: nodes, Edges: edges}).keep(func(Node) bool { return true })
	for i := range g.Nodes {
		g.Nodes[i].Kind = KindStack
	}
	html, err := g.html(name, Options{}, urgency)
	return template.HTML(html), err
}

// viewer is what the templates show. All layout is done here, so the script only switches between drawings.
type viewer struct {
	Title, Summary, Noun string
	HidesImplied         bool
	Drawings             []drawing
	Style                template.CSS
	Script               template.JS
	Data                 struct {
		Nodes  []viewerNode `json:"nodes"`
		Groups []Group      `json:"groups"`
	}
}

type viewerNode struct {
	ID    string `json:"id"`
	Group string `json:"group"`
	Class string `json:"tone"`
	// Needs holds pairs of a node's index and the edge's label.
	Needs [][2]any `json:"needs"`
}

// drawing shows one group: as a picture or, with too many edges to follow, as steps in run order.
type drawing struct {
	Group   string
	Picture template.HTML
	Steps   [][]card
}

type card struct{ ID, Class, Link, Label, Note string }

func newViewer(g *Graph, options Options, urgency []string) *viewer {
	g = g.byFolder()
	c := g.closure()
	for i, node := range g.Nodes {
		if c.onCycle(node.ID) {
			g.Nodes[i].Class = cmp.Or(node.Class, "cycle")
		}
	}
	hideImplied, drawn := options.Implied != ShowImplied, g
	if hideImplied {
		drawn = g.withoutImplied(anyEdge)
	}
	o := newOutline(drawn, urgency)
	style, script := ViewerAssets()
	v := &viewer{Title: options.Title, Summary: plural.Count(len(g.Nodes), o.noun), Noun: o.noun, HidesImplied: hideImplied, Style: template.CSS(style), Script: template.JS(script)}
	v.Data.Nodes, v.Data.Groups = []viewerNode{}, g.Groups
	for _, node := range g.Nodes {
		v.Data.Nodes = append(v.Data.Nodes, viewerNode{node.ID, node.Group, node.Class, [][2]any{}})
	}
	for _, edge := range g.Edges {
		from := &v.Data.Nodes[c.index[edge.From]]
		from.Needs = append(from.Needs, [2]any{c.index[edge.To], edge.Label})
	}
	for _, group := range append([]Group{{}}, g.Groups...) {
		overview := o.overview(group.ID)
		if hideImplied {
			overview = overview.withoutImplied(betweenGroups)
		}
		d := draw(overview)
		d.Group = group.ID
		v.Drawings = append(v.Drawings, d)
	}
	return v
}

// html fills in one of the templates in page.html.
func (g *Graph) html(name string, options Options, urgency []string) (string, error) {
	templates, err := template.New("").Funcs(template.FuncMap{"ordinal": func(i int) int { return i + 1 }}).ParseFS(pageFiles, "page.html")
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = templates.ExecuteTemplate(&out, name, newViewer(g, options, urgency))
	return out.String(), err
}

func draw(g *Graph) (d drawing) {
	if g.arrows() > maxLabelled {
		for i := range g.Edges {
			g.Edges[i].Label = ""
		}
	}
	if g.arrows() <= maxArrows {
		// Steps also stand in for a layout that fails, so that a run never loses its report.
		if picture, err := g.svg(false); err == nil {
			return drawing{Picture: template.HTML(picture)}
		}
	}
	for _, step := range g.ungrouped().steps() {
		var cards []card
		for _, node := range step {
			cards = append(cards, card{node.ID, node.classes(), node.link, node.text(), strings.Join(node.notes, ", ")})
		}
		d.Steps = append(d.Steps, cards)
	}
	return d
}
