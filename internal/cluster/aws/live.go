package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/yuba/yuba/internal/cluster"
	"github.com/yuba/yuba/internal/cluster/aws/fleet"
)

// How long an agent gets for a request that involves no waiting.
const answerLimit = time.Minute

type machines interface {
	Groups(context.Context) ([]fleet.Group, error)
	Instances(ctx context.Context, role string) ([]fleet.Instance, error)
	Lookup(ctx context.Context, ids ...string) (map[string]fleet.Instance, error)
	Detach(ctx context.Context, id string) error
	Terminate(ctx context.Context, id string) error
}

type bucket interface {
	Get(ctx context.Context, key string, record any) (fleet.Version, error)
	Swap(ctx context.Context, key string, from fleet.Version, record any) (fleet.Version, error)
	Ask(ctx context.Context, instance string, request fleet.Request, limit time.Duration) (fleet.Reply, error)
	List(ctx context.Context, prefix string) ([]string, error)
	Snapshots(context.Context) ([]fleet.Snapshot, error)
	Upload(ctx context.Context, key string, body io.ReadSeeker) error
	Download(ctx context.Context, key string, to io.Writer) (fleet.Version, error)
	URL(key string) string
}

// live is a running cluster. It is found by its tags, so that no state is needed in an emergency.
type live struct {
	cluster.Host
	name     string
	machines machines
	bucket   bucket
	// mirror copies to a bucket the downloads that it lacks.
	mirror func(ctx context.Context, bucket string, downloads []fleet.Download) error
	// pause lies between two looks at something that is awaited.
	pause time.Duration
	now   func() time.Time
}

func open(ctx context.Context, host cluster.Host, file *cluster.File) (*live, error) {
	c, err := readConfig(file)
	if err != nil {
		return nil, err
	}
	cloud, err := fleet.Connect(ctx, c.Region)
	if err != nil {
		return nil, err
	}
	l := &live{Host: host, name: file.Name, machines: fleet.NewMachines(cloud, file.Name), pause: 2 * time.Second, now: time.Now}
	groups, err := l.groups(ctx)
	if err != nil {
		return nil, fmt.Errorf("in %s: %w", c.Region, err)
	}
	l.bucket = fleet.NewStore(cloud, groups[0].Bucket)
	l.mirror = func(ctx context.Context, bucket string, downloads []fleet.Download) error {
		return fleet.NewStore(cloud, bucket).Mirror(ctx, downloads, "")
	}
	return l, nil
}

// groups starts with the control plane's.
func (l *live) groups(ctx context.Context) ([]fleet.Group, error) {
	groups, err := l.machines.Groups(ctx)
	switch {
	case err != nil:
		return nil, err
	case len(groups) == 0 || groups[0].Role != fleet.ControlPlane:
		return nil, fmt.Errorf("this account has no cluster named %s; check your credentials, or run `yuba apply`", l.name)
	case len(groups) > 1 && groups[1].Role == fleet.ControlPlane:
		return nil, fmt.Errorf("both %s and %s are tagged as the control plane of %s", groups[0].Name, groups[1].Name, l.name)
	}
	return groups, nil
}

func (l *live) say(format string, args ...any) { fmt.Fprintf(l.Stderr, format+"\n", args...) }

// await repeats a check until it passes. If the time runs out, its last complaint is the error.
func (l *live) await(ctx context.Context, limit time.Duration, check func() error) error {
	deadline, said, saidAt := l.now().Add(limit), "", time.Now()
	for {
		err := check()
		if err == nil {
			return nil
		}
		if ctx.Err() == nil && !l.now().Before(deadline) {
			return fmt.Errorf("after %s:\n%s", limit, indent(err.Error()))
		}
		if first, _, _ := strings.Cut(err.Error(), "\n"); first != said && time.Since(saidAt) > 15*time.Second {
			l.say("    waiting: %s", first)
			said, saidAt = first, time.Now()
		}
		if err := fleet.Sleep(ctx, l.pause); err != nil {
			return err
		}
	}
}

func indent(text string) string { return "  " + strings.ReplaceAll(text, "\n", "\n  ") }

// end terminates instances, unless that is under way, and waits until EC2 reports it.
func (l *live) end(ctx context.Context, ids ...string) error {
	return l.await(ctx, l.Timeout, func() error {
		found, err := l.machines.Lookup(ctx, ids...)
		for _, id := range ids {
			instance, known := found[id]
			if !known || instance.Terminated() {
				continue
			}
			var failure error
			if !instance.Ending() {
				failure = l.machines.Terminate(ctx, id)
			}
			err = errors.Join(err, cmp.Or(failure, fmt.Errorf("%s is not terminated yet", id)))
		}
		return err
	})
}

// survey is the cluster at one moment.
type survey struct {
	groups []fleet.Group
	// Neither has the instances that are on their way out. A detached one has no Group.
	planes, workers []fleet.Instance
	health          map[string]fleet.Health
}

func (l *live) inventory(ctx context.Context) (s survey, err error) {
	if s.groups, err = l.groups(ctx); err != nil {
		return s, err
	}
	if s.planes, err = l.machines.Instances(ctx, fleet.ControlPlane); err != nil {
		return s, err
	}
	s.planes = slices.DeleteFunc(s.planes, fleet.Instance.Ending)
	for i, plane := range s.planes {
		if state := s.groups[0].Instances[plane.ID]; !state.Attached() && !state.Terminating() {
			s.planes[i].Group = ""
		}
	}
	workers, err := l.machines.Instances(ctx, fleet.Worker)
	for _, worker := range workers {
		state := s.group(worker.Group).Instances[worker.ID]
		if !state.Attached() {
			worker.Group = ""
		}
		if !worker.Ending() && !state.Terminating() {
			s.workers = append(s.workers, worker)
		}
	}
	return s, err
}

// group is empty for one that does not exist.
func (s survey) group(name string) fleet.Group {
	if i := slices.IndexFunc(s.groups, func(g fleet.Group) bool { return g.Name == name }); i >= 0 {
		return s.groups[i]
	}
	return fleet.Group{}
}

// survey asks every control plane afresh.
func (l *live) survey(ctx context.Context) (survey, error) {
	s, err := l.inventory(ctx)
	if err != nil {
		return s, err
	}
	answers := make([]fleet.Health, len(s.planes))
	var asking sync.WaitGroup
	for i, plane := range s.planes {
		asking.Go(func() {
			if !plane.Running() {
				answers[i].Problems = []string{"it is " + string(plane.State)}
				return
			}
			reply, err := l.bucket.Ask(ctx, plane.ID, fleet.Request{Action: fleet.ActionHealth}, min(answerLimit, l.Timeout))
			if answers[i] = reply.Health; err != nil {
				answers[i].Problems = []string{strings.TrimPrefix(err.Error(), plane.ID+": ")}
			}
		})
	}
	asking.Wait()
	s.health = map[string]fleet.Health{}
	for i, plane := range s.planes {
		s.health[plane.ID] = answers[i]
	}
	return s, context.Cause(ctx)
}

// quorate is a control plane other than the given one whose etcd has a quorum, a healthy one if possible.
func (s survey) quorate(but string) (id string, err error) {
	for _, plane := range s.planes {
		if health := s.health[plane.ID]; plane.ID != but && len(health.Members) > 0 && (id == "" || len(health.Problems) == 0) {
			id = plane.ID
		}
	}
	if id == "" {
		return "", fmt.Errorf("no control plane answers with a quorum behind it:\n%s", indent(fmt.Sprint(s.planeProblems())))
	}
	return id, nil
}

func (s survey) node(name string) fleet.Node {
	for _, plane := range s.planes {
		if health := s.health[plane.ID]; len(health.Nodes) > 0 {
			if i := slices.IndexFunc(health.Nodes, func(n fleet.Node) bool { return n.Name == name }); i >= 0 {
				return health.Nodes[i]
			}
		}
	}
	return fleet.Node{}
}

func (s survey) nodeProblem(id string) error {
	switch node := s.node(id); {
	case node.Name == "":
		return fmt.Errorf("%s: it has not registered as a node", id)
	case !node.Ready:
		return fmt.Errorf("%s: its node is not Ready", id)
	case node.Uninitialised:
		return fmt.Errorf("%s: the cloud controller has not initialised its node, so it takes no pods", id)
	}
	return nil
}

// planeProblems is nil only if the control plane is complete, and healthy in the eyes of each of its nodes.
func (s survey) planeProblems() error {
	if have, wanted := len(s.members(s.groups[0].Name)), s.groups[0].Desired; have != wanted || wanted == 0 {
		return errors.Join(fmt.Errorf("there are %d control planes, and there should be %d", have, wanted), s.memberProblems())
	}
	return s.memberProblems()
}

// memberProblems looks at the control planes that there are, a detached one included.
func (s survey) memberProblems() error {
	var problems []error
	for _, plane := range s.planes {
		health := s.health[plane.ID]
		for _, problem := range health.Problems {
			problems = append(problems, fmt.Errorf("%s: %s", plane.ID, problem))
		}
		if len(health.Problems) == 0 {
			if len(health.Members) != len(s.planes) {
				problems = append(problems, fmt.Errorf("%s: its etcd has %d members, for %d control planes", plane.ID, len(health.Members), len(s.planes)))
			}
			problems = append(problems, s.nodeProblem(plane.ID))
		}
	}
	return errors.Join(problems...)
}

// workerProblems looks at the size of a group, and at those of its nodes that matter.
func (s survey) workerProblems(group fleet.Group, matters func(fleet.Instance) bool) error {
	var problems []error
	members := s.members(group.Name)
	if len(members) < group.Desired {
		problems = append(problems, fmt.Errorf("%s has %d of %d instances", group.Name, len(members), group.Desired))
	}
	for _, worker := range members {
		if matters(worker) {
			problems = append(problems, s.nodeProblem(worker.ID))
		}
	}
	return errors.Join(problems...)
}

func (s survey) isDetached(id string) bool { return slices.Contains(ids(s.members("")), id) }

func (s survey) members(group string) []fleet.Instance {
	return slices.DeleteFunc(slices.Concat(s.planes, s.workers), func(i fleet.Instance) bool { return i.Group != group })
}

// anyPlane puts a request to a control plane that is fit to answer, and says which that was.
func (l *live) anyPlane(ctx context.Context, request fleet.Request) (reply fleet.Reply, id string, err error) {
	s, err := l.survey(ctx)
	if err == nil {
		id, err = s.quorate("")
	}
	if err == nil {
		reply, err = l.bucket.Ask(ctx, id, request, l.Timeout)
	}
	return reply, id, err
}
