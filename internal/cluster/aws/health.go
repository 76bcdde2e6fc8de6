package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/yuba/yuba/internal/cluster"
	"github.com/yuba/yuba/internal/cluster/aws/fleet"
)

// Health implements cluster.HealthChecker. It waits for the cluster, so it can follow an apply.
func (Kind) Health(ctx context.Context, host cluster.Host, file *cluster.File) error {
	l, err := open(ctx, host, file)
	if err != nil {
		return err
	}
	var last survey
	err = l.await(ctx, l.Timeout, func() error {
		s, err := l.survey(ctx)
		if err != nil {
			return err
		}
		last = s
		return s.problems()
	})
	l.printNodes(last)
	if err != nil {
		return fmt.Errorf("%s is not healthy %w", l.name, err)
	}
	fmt.Fprintf(l.Stdout, "\n%s is healthy.\n", l.name)
	return nil
}

func (s survey) problems() error {
	problems := []error{s.planeProblems()}
	for _, group := range s.groups[1:] {
		problems = append(problems, s.workerProblems(group, func(fleet.Instance) bool { return true }))
	}
	for _, plane := range s.planes {
		if ends, expiring := s.expiring(plane); expiring {
			problems = append(problems, fmt.Errorf("%s: its certificates expire on %s, and were not renewed; `yuba cluster upgrade` replaces it", plane.ID, ends.Format(time.DateOnly)))
		}
		for _, note := range s.health[plane.ID].Notes {
			problems = append(problems, fmt.Errorf("%s: %s", plane.ID, note))
		}
	}
	for _, detached := range s.members("") {
		problems = append(problems, fmt.Errorf("%s: it is in no group; if an upgrade detached it, `yuba cluster upgrade` finishes that", detached.ID))
	}
	return errors.Join(problems...)
}

func (l *live) printNodes(s survey) {
	table := tabwriter.NewWriter(l.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "NODE\tGROUP\tKUBELET\tSTATE\tTEMPLATE")
	for _, group := range s.groups {
		for _, instance := range s.members(group.Name) {
			state, template := "healthy", "current"
			if s.nodeProblem(instance.ID) != nil || len(s.health[instance.ID].Problems) > 0 {
				state = "unhealthy"
			}
			if s.outdated(instance) {
				template = "outdated"
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", instance.ID, group.Name, cmp.Or(s.node(instance.ID).Kubelet, "-"), state, template)
		}
	}
}
