package view

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"strings"

	"github.com/yuba/yuba/internal/graph"
)

//go:embed report.html
var pageTemplate string

//go:embed report.js
var pageScript string

// Theme is the CSS for the colours of results and plans, which the report and the web page share.
//
//go:embed theme.css
var Theme string

// DiffHTML colours a plan's text, for a pre element under Theme.
func DiffHTML(diff string) template.HTML {
	var out strings.Builder
	for _, line := range diffLines(diff) {
		if text := template.HTMLEscapeString(line.Text); line.Class() == "" {
			out.WriteString(text)
		} else {
			fmt.Fprintf(&out, `<span class="%s">%s</span>`, line.Class(), text)
		}
	}
	return template.HTML(out.String())
}

// page is the report as one HTML file that needs nothing else.
func page(doc document) ([]byte, error) {
	var nodes []graph.Node
	var edges []graph.Edge
	for _, item := range doc.Stacks {
		class := string(item.Status)
		if item.Counts.Destroy > 0 && (class == "changes" || class == "applied" || class == "removed") {
			class = "destroys"
		}
		nodes = append(nodes, graph.Node{ID: item.Path, Class: class})
		for _, need := range item.Needs {
			edges = append(edges, graph.Edge{From: item.Path, To: need})
		}
	}
	picture, err := graph.Viewer(nodes, edges, []string{"destroys", "failed", "removed", "deferred", "changes", "applied", "skipped", "no-changes"})
	if err != nil {
		return nil, err
	}
	parsed, err := template.New("report").Funcs(template.FuncMap{"diff": DiffHTML}).Parse(pageTemplate)
	if err != nil {
		return nil, err
	}
	doc.Stacks = byUrgency(doc.Stacks)
	var content bytes.Buffer
	err = parsed.Execute(&content, map[string]any{"Report": doc, "Total": totalText(doc), "Graph": picture, "Theme": template.CSS(Theme), "Script": template.JS(pageScript)})
	return content.Bytes(), err
}
