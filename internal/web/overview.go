package web

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

type overview struct {
	Person   *person
	Warnings []string
	// Search, Namespace and State are the filters, and Namespaces and Tallies the choices for the last two.
	Search, Namespace, State string
	Namespaces               []string
	Tallies                  []tally
	AnyState                 string

	Needs, Stacks portion[*row]
	Projects      portion[projectCard]
}

type projectCard struct {
	*row
	Tallies []tally
}

func (s *server) overview(ctx context.Context, v visit) (page, error) {
	rows, warnings, err := s.index.visibleTo(ctx, v.person, func(*row) bool { return true })
	if err != nil {
		return page{}, err
	}
	o := newOverview(v, only(rows, func(r *row) bool { return r.Resource != changes || r.State == waiting }))
	o.Warnings = warnings
	title := "Overview"
	if o.Needs.Total > 0 {
		title = fmt.Sprintf("(%d) Overview", o.Needs.Total)
	}
	return page{template: "overview", Title: title, Data: o}, nil
}

func newOverview(v visit, rows []*row) *overview {
	query := v.request.URL.Query()
	o := &overview{Person: v.person, Search: query.Get("q"), Namespace: query.Get("namespace"), State: query.Get("state"), AnyState: v.with("state", "")}
	members := map[string][]*row{}
	for _, r := range rows {
		o.Namespaces = append(o.Namespaces, r.Namespace)
		if r.Resource == stacks && r.Project != "" {
			project := linkTo(projects, r.Namespace, r.Project)
			members[project] = append(members[project], r)
		}
	}
	o.Namespaces = slices.Compact(slices.Sorted(slices.Values(o.Namespaces)))

	terms := strings.Fields(strings.ToLower(o.Search))
	rows = only(rows, func(r *row) bool { return (o.Namespace == "" || r.Namespace == o.Namespace) && r.matches(terms) })
	o.Tallies = tallies(only(rows, func(r *row) bool { return r.Resource == stacks }))
	for i := range o.Tallies {
		t := &o.Tallies[i]
		t.Link, t.Chosen = v.with("state", t.State), t.State == o.State
	}
	rows = only(rows, func(r *row) bool { return o.State == "" || r.State == o.State })

	var cards []projectCard
	for _, r := range only(rows, func(r *row) bool { return r.Resource == projects }) {
		cards = append(cards, projectCard{r, tallies(members[r.Link()])})
	}
	o.Needs, o.Projects = portionOf(v, "needs", 12, needingPerson(rows)), portionOf(v, "projects", 12, cards)
	o.Stacks = portionOf(v, "stacks", 50, only(rows, func(r *row) bool { return r.Resource == stacks }))
	return o
}

func (r *row) matches(terms []string) bool {
	if len(terms) == 0 {
		return true
	}
	text := strings.ToLower(strings.Join([]string{r.Namespace + "/" + r.Name, r.Project, r.Path, r.State, r.Label, r.Revision, r.Message}, " "))
	return !slices.ContainsFunc(terms, func(term string) bool { return !strings.Contains(text, term) })
}

// needingPerson lists each thing to do once: a Change that waits stands for its Project and Stacks.
func needingPerson(rows []*row) []*row {
	listed := map[string]bool{}
	for _, r := range rows {
		if r.Resource == changes {
			listed[r.Link()] = true
		}
	}
	return only(rows, func(r *row) bool {
		return r.needsPerson() && (r.State != waiting || !listed[linkTo(changes, r.Namespace, r.change)])
	})
}

// Filtered reports whether any filter is set.
func (o *overview) Filtered() bool { return o.Search+o.Namespace+o.State != "" }
