package graph

import (
	"fmt"
	"html"
	"math"
	"strings"
	"unicode"
)

const ink, faint = "#1f2933", "#6b7785"

func colours(node Node) (fill, stroke string) {
	switch {
	case node.External:
		return "#f5f6f8", faint
	case node.Kind == KindData:
		return "#e7f6ec", "#2f8552"
	case node.Kind == KindEphemeral:
		return "#fff4de", "#a86a00"
	}
	return "#e8f0fe", "#3b6cc5"
}

// svg draws the graph. An image that stands alone needs a background, because viewers may be dark,
// and one in a page has links. Colours are presentation attributes, which any CSS rule overrides.
func (g *Graph) svg(alone bool) (string, error) {
	l, err := g.layOut()
	if err != nil && len(g.Groups) > 0 {
		return g.ungrouped().svg(alone)
	}
	if err != nil {
		return "", err
	}
	role := "group"
	if alone {
		role = "img"
	}
	var out strings.Builder
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" class="graph" role="%s" aria-label="Dependency graph" `+
		`width="%.0f" height="%.0f" viewBox="0 0 %.0[2]f %.0[3]f" font-family="ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="%g" text-rendering="geometricPrecision">`+"\n",
		role, l.width, l.height, nodeFont)
	if alone {
		out.WriteString(`<rect width="100%" height="100%" fill="#fff"/>` + "\n")
	}
	// Outer groups come first, so that inner ones lie on top.
	g.walk(func(group Group, _ int) { drawGroup(&out, group, l.groups[group.ID], !alone) }, func(Node, int) {}, func(int) {})
	for i, edge := range g.Edges {
		drawEdge(&out, edge, l.routes[i])
	}
	for _, node := range g.Nodes {
		drawNode(&out, node, l.nodes[node.ID])
	}
	out.WriteString("</svg>\n")
	return out.String(), nil
}

func drawGroup(out *strings.Builder, group Group, b box, linked bool) {
	title := fmt.Sprintf(`<text x="%.1f" y="%.1f" font-size="%g" font-weight="bold" fill="%s">%s</text>`, b.left()+8, b.top()+lineHeight, labelFont, faint, escapeXML(group.Label))
	if linked {
		title = `<a href="` + escapeXML(groupLink(group.ID)) + `">` + title + "</a>"
	}
	fmt.Fprintf(out, `<g class="frame"><rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" rx="8" fill="#8795a8" fill-opacity=".07" stroke="#c3cad4"/>%s</g>`+"\n",
		b.left(), b.top(), b.w, b.h, title)
}

func drawNode(out *strings.Builder, node Node, b box) {
	fill, stroke := colours(node)
	element, end := `<g class="%s" data-id="%s"><title>%[2]s</title>`, "</g>\n"
	if node.link != "" {
		element, end = `<a class="%s" data-id="%s" href="%s">`, "</a>\n"
	}
	fmt.Fprintf(out, element, escapeXML(node.classes()), escapeXML(node.ID), escapeXML(node.link))
	left, right, top, bottom := b.left(), b.left()+b.w, b.top(), b.top()+b.h
	switch node.Kind {
	case KindData:
		fmt.Fprintf(out, `<path d="M%.1f %.1fH%.1fL%.1f %.1fH%.1fZ"`, left+8, top, right+2, right-8, bottom, left-2)
	case kindGroup:
		fmt.Fprintf(out, `<path d="M%.1f %.1fh26l5 5H%.1fV%.1fH%.1[1]fZ"`, left, top-3, right, bottom)
	case KindEphemeral:
		fmt.Fprintf(out, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" rx="15"`, left, top, b.w, b.h)
	default:
		fmt.Fprintf(out, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" rx="4"`, left, top, b.w, b.h)
	}
	if node.External {
		out.WriteString(` stroke-dasharray="4 3"`)
	}
	baseline := b.y + 4 - float64(len(node.notes))*lineHeight/2
	fmt.Fprintf(out, ` class="shape" fill="%s" stroke="%s"/><text x="%.1f" y="%.1f" text-anchor="middle" fill="%s">%s</text>`,
		fill, stroke, b.x, baseline, ink, escapeXML(node.text()))
	for i, note := range node.notes {
		fmt.Fprintf(out, `<text class="note" x="%.1f" y="%.1f" text-anchor="middle" font-size="%g">%s</text>`, b.x, baseline+float64(i+1)*lineHeight+1, labelFont, escapeXML(note))
	}
	out.WriteString(end)
}

func drawEdge(out *strings.Builder, edge Edge, r route) {
	fmt.Fprintf(out, `<g class="edge" data-from="%s" data-to="%s">`, escapeXML(edge.From), escapeXML(edge.To))
	if edge.Label != "" {
		fmt.Fprintf(out, `<title>%s</title>`, escapeXML(edge.Label))
	}
	fmt.Fprintf(out, `<path class="line" d="%s" fill="none" stroke="%s"`, curve(r.points), faint)
	if edge.Ordering {
		out.WriteString(` stroke-dasharray="5 4"`)
	}
	fmt.Fprintf(out, `/><path class="head" d="%s" fill="%s"/>`, arrowhead(r.points[len(r.points)-2], r.points[len(r.points)-1]), faint)
	if w, h := labelSize(edge); h > 0 {
		b := box{r.label.X, r.label.Y, w, h}
		fmt.Fprintf(out, `<rect class="backing" x="%.1f" y="%.1f" width="%.1f" height="%.1f" rx="3" fill="#fff" fill-opacity=".9"/>`, b.left(), b.top(), w, h)
		for i, line := range edge.lines() {
			fmt.Fprintf(out, `<text x="%.1f" y="%.1f" text-anchor="middle" font-size="%g" fill="%s">%s</text>`,
				b.x, b.top()+float64(i+1)*lineHeight-3, labelFont, ink, escapeXML(line))
		}
	}
	out.WriteString("</g>\n")
}

// curve rounds the corners of a route, staying close enough to it to miss the nodes that it misses.
func curve(points []point) string {
	const radius = 14.0
	towards := func(from, to point) point {
		share := min(0.5, radius/max(1, math.Hypot(to.X-from.X, to.Y-from.Y)))
		return point{X: from.X + (to.X-from.X)*share, Y: from.Y + (to.Y-from.Y)*share}
	}
	var path strings.Builder
	fmt.Fprintf(&path, "M%.1f %.1f", points[0].X, points[0].Y)
	for i := 1; i < len(points)-1; i++ {
		corner := points[i]
		in, out := towards(corner, points[i-1]), towards(corner, points[i+1])
		fmt.Fprintf(&path, "L%.1f %.1fQ%.1f %.1f %.1f %.1f", in.X, in.Y, corner.X, corner.Y, out.X, out.Y)
	}
	fmt.Fprintf(&path, "L%.1f %.1f", points[len(points)-1].X, points[len(points)-1].Y)
	return path.String()
}

func arrowhead(from, tip point) string {
	const length, spread = 9.0, 0.4
	angle := math.Atan2(from.Y-tip.Y, from.X-tip.X)
	return fmt.Sprintf("M%.1f %.1fL%.1f %.1fL%.1f %.1fZ", tip.X, tip.Y,
		tip.X+length*math.Cos(angle-spread), tip.Y+length*math.Sin(angle-spread),
		tip.X+length*math.Cos(angle+spread), tip.Y+length*math.Sin(angle+spread))
}

func escapeXML(text string) string { return html.EscapeString(printable(text)) }

// printable replaces control characters and invalid UTF-8, which no format can hold.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r == 0xfffe || r == 0xffff || r == 0x2028 || r == 0x2029 {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
