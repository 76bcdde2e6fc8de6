package aws

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/yuba/yuba/internal/cluster/aws/fleet"
)

// model is a cluster in memory, for injecting faults between any two calls. The end-to-end suite
// runs the same code against real agents.
type model struct {
	bucket
	mu        sync.Mutex
	revision  string
	instances []*simulated
	records   map[string][]byte
	events    []string
	pruned    bool
	damage    string
	// full is an account with no room for one more instance.
	full bool
	// fault is asked before and after every call that has an effect, and fails the call by returning an error.
	fault func() error
}

type simulated struct {
	fleet.Instance
	voter, drained, sick bool
	// mute has an agent that does not answer, and stray is unknown to Kubernetes.
	mute, stray bool
	detached    bool
	expires     time.Time
}

const planeGroup = "planes"

func newModel() *model {
	m := &model{revision: "old", records: map[string][]byte{}, fault: func() error { return nil }}
	for _, group := range []string{"workers", planeGroup, planeGroup, "workers", planeGroup} {
		m.launch(group)
	}
	m.revision = "new"
	return m
}

func (m *model) launch(group string) {
	instance := fleet.Instance{ID: fmt.Sprint(group[:1], len(m.instances)), Group: group, Revision: m.revision, State: "running", Launched: time.Now()}
	m.instances = append(m.instances, &simulated{Instance: instance, voter: group == planeGroup, sick: m.revision == "bad"})
}

func (m *model) find(id string) *simulated {
	return m.instances[slices.IndexFunc(m.instances, func(i *simulated) bool { return i.ID == id })]
}

func (m *model) live() *live {
	host := quiet
	host.Confirm = func(context.Context, string) error { return nil }
	// On this clock each wait gets a few looks, however busy the machine is.
	host.Timeout = 8 * time.Second
	var now time.Time
	return &live{Host: host, name: "model", machines: m, bucket: m, now: func() time.Time {
		now = now.Add(time.Second)
		return now
	}}
}

func (m *model) effect(change func() error) error {
	if err := m.fault(); err != nil {
		return err
	}
	return errors.Join(change(), m.fault())
}

func (m *model) Groups(context.Context) ([]fleet.Group, error) {
	attached := map[string]fleet.Lifecycle{}
	for _, i := range m.instances {
		if i.Running() && !i.detached {
			attached[i.ID] = "InService"
		}
	}
	return []fleet.Group{
		{Name: planeGroup, Role: fleet.ControlPlane, Revision: m.revision, Kubernetes: "1.35.0", Desired: 3, Instances: attached},
		{Name: "workers", Role: fleet.Worker, Revision: m.revision, Kubernetes: "1.35.0", Desired: 2, Instances: attached},
	}, nil
}

func (m *model) Instances(_ context.Context, role string) (list []fleet.Instance, _ error) {
	for _, i := range m.instances {
		if i.Running() && (i.Group == planeGroup) == (role == fleet.ControlPlane) {
			list = append(list, i.Instance)
		}
	}
	return list, nil
}

func (m *model) Lookup(_ context.Context, ids ...string) (map[string]fleet.Instance, error) {
	found := map[string]fleet.Instance{}
	for _, id := range ids {
		found[id] = m.find(id).Instance
	}
	return found, nil
}

func (m *model) Detach(_ context.Context, id string) error {
	return m.effect(func() error {
		if i := m.find(id); !i.detached {
			i.detached, m.events = true, append(m.events, "detach "+id)
			if !m.full {
				m.launch(i.Group)
			}
		}
		return nil
	})
}

// serving counts the workers that take pods.
func (m *model) serving() (n int) {
	for _, i := range m.instances {
		if i.Group != planeGroup && i.Running() && !i.sick && !i.drained {
			n++
		}
	}
	return n
}

func (m *model) Terminate(_ context.Context, id string) error {
	return m.effect(func() error {
		i := m.find(id)
		event := "terminate " + id
		if i.voter || !i.drained {
			event = "UNSAFE " + event
		}
		i.State, i.voter, m.events = "terminated", false, append(m.events, event)
		if !i.detached || m.full {
			m.launch(i.Group)
		}
		return nil
	})
}

func (m *model) URL(key string) string { return key }

func (m *model) List(_ context.Context, prefix string) ([]string, error) {
	if m.pruned {
		return nil, nil
	}
	return []string{prefix}, nil
}

func (m *model) Get(_ context.Context, key string, record any) (fleet.Version, error) {
	if m.records[key] == nil {
		return "", fleet.ErrAbsent
	}
	return fleet.Version(m.records[key]), fleet.Decode(m.records[key], record)
}

func (m *model) Swap(_ context.Context, key string, from fleet.Version, record any) (fleet.Version, error) {
	data, _ := fleet.Encode(record)
	return fleet.Version(data), m.effect(func() error {
		if from != fleet.Version(m.records[key]) {
			return fleet.ErrConflict
		}
		if cluster, ok := record.(fleet.Cluster); ok {
			m.events = append(m.events, string(cluster.Phase))
		}
		m.records[key] = data
		return nil
	})
}

func (m *model) Ask(_ context.Context, id string, request fleet.Request, _ time.Duration) (reply fleet.Reply, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.find(id).mute {
		return reply, errors.New("no answer")
	}
	if request.Action == fleet.ActionHealth {
		return fleet.Reply{Health: m.health(m.find(id))}, nil
	}
	err = m.effect(func() error {
		switch request.Action {
		case fleet.ActionDrain:
			m.find(request.Node).drained = true
			if m.serving() < 2 {
				m.events = append(m.events, "UNSAFE capacity")
			}
		case fleet.ActionVerify:
			reply.Damage = m.damage
			return nil
		case fleet.ActionRetire:
			// Unlike a real agent it checks nothing, so that safety here is the upgrade's own doing.
			m.find(id).voter, request.Node = false, id
			if len(m.health(&simulated{voter: true}).Members) < 3 {
				m.events = append(m.events, "UNSAFE quorum")
			}
		}
		m.events = append(m.events, strings.TrimSpace(string(request.Action)+" "+request.Node))
		return nil
	})
	return reply, err
}

func (m *model) health(of *simulated) (health fleet.Health) {
	if health.Kubernetes = "1.34.3"; of.sick || !of.voter {
		health.Problems = []string{"it is sick"}
		return health
	}
	health.CertificatesExpire = of.expires
	for _, i := range m.instances {
		if i.voter {
			health.Members = append(health.Members, fleet.Member{Instance: i.ID})
		}
		if i.Running() && !i.stray {
			health.Nodes = append(health.Nodes, fleet.Node{Name: i.ID, Ready: !i.sick, Kubelet: "v1.34.3"})
		}
	}
	return health
}

func (m *model) upgrade() error {
	return m.live().upgrade(context.Background(), "1.35.0", UpgradeOptions{})
}

func (m *model) did(prefix string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(m.events), func(e string) bool { return !strings.HasPrefix(e, prefix) }), ", ")
}

func TestUpgradeOrder(t *testing.T) {
	m := newModel()
	if err := m.upgrade(); err != nil {
		t.Fatal(err)
	}
	want := ""
	for _, id := range []string{"p1", "p2", "p4"} {
		want += strings.ReplaceAll("snapshot, detach X, drain X, retire X, terminate X, forget X, ", "X", id)
	}
	want += "detach w0, drain w0, terminate w0, forget w0, detach w3, drain w3, terminate w3, forget w3"
	if got := m.did(""); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func upgradeThroughFaults(t *rapid.T, m *model) {
	faults := rapid.SliceOfN(rapid.IntRange(0, 2), 0, 200).Draw(t, "faults")
	m.fault = func() (err error) {
		if len(faults) > 0 {
			if faults[0] == 0 {
				err = errors.New("injected")
			}
			faults = faults[1:]
		}
		return err
	}
	for runs := 0; m.upgrade() != nil; runs++ {
		if runs > 200 {
			t.Fatalf("it never finishes: %v", m.upgrade())
		}
	}
}

func TestUpgradeSurvivesFailuresAnywhere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newModel()
		upgradeThroughFaults(t, m)
		if got := m.did("terminate") + m.did("UNSAFE"); got != "terminate p1, terminate p2, terminate p4, terminate w0, terminate w3" {
			t.Fatalf("got %s", m.did(""))
		}
	})
}

func TestUnhealthyReplacementHalts(t *testing.T) {
	for name, c := range map[string]struct{ current, first, says string }{
		"control plane": {"", "", "it keeps its pods"},
		"worker":        {planeGroup, "", "it keeps its pods"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel()
			m.revision = "bad"
			for _, i := range m.instances {
				if i.Group == c.current {
					i.Revision = "bad"
				}
			}
			for range 2 {
				if err := m.upgrade(); err == nil || !strings.Contains(err.Error(), c.says) || m.did("terminate") != c.first {
					t.Fatalf("%v, after %s", err, m.did(""))
				}
			}
			m.revision = "mended"
			if err := m.upgrade(); err != nil || strings.Count(m.did("terminate"), "terminate") != 6 || m.did("UNSAFE") != "" {
				t.Fatalf("%v, after %s", err, m.did(""))
			}
		})
	}
}

func TestSickControlPlaneStopsEverything(t *testing.T) {
	m := newModel()
	m.find("p4").sick = true
	if err := m.upgrade(); err == nil || !strings.Contains(err.Error(), "p4: it is sick") || len(m.events) > 0 {
		t.Fatalf("%v, after %v", err, m.events)
	}
}

func TestSecondUpgradeGivesWay(t *testing.T) {
	m := newModel()
	l := m.live()
	// While this one waits for its answer, another runs to the end.
	l.Confirm = func(context.Context, string) error { return m.upgrade() }
	if err := l.upgrade(t.Context(), "1.35.0", UpgradeOptions{}); !errors.Is(err, fleet.ErrConflict) || strings.Count(m.did("terminate"), "terminate") != 5 {
		t.Fatalf("%v, after %v", err, m.events)
	}
}

func TestUpgradeChecksVersions(t *testing.T) {
	m := newModel()
	if err := m.live().upgrade(t.Context(), "1.35.1", UpgradeOptions{}); err == nil || !strings.Contains(err.Error(), "`yuba apply` first") {
		t.Errorf("before the apply: %v", err)
	}
	s, _ := m.live().survey(t.Context())
	s.groups[0].Kubernetes, s.groups[1].Kubernetes = "1.36.0", "1.36.0"
	if err := s.checkVersions("1.36.0"); err == nil || !strings.Contains(err.Error(), "skips a minor version") {
		t.Errorf("two steps at once: %v", err)
	}
}

func TestFailedPlaneIsReplacedThroughFailuresAnywhere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newModel()
		m.revision = "bad"
		if m.upgrade() == nil {
			t.Fatal("a bad template was rolled out")
		}
		m.revision = "new"
		upgradeThroughFaults(t, m)
		if got := m.did("terminate") + m.did("UNSAFE"); got != "terminate p5, terminate p1, terminate p2, terminate p4, terminate w0, terminate w3" {
			t.Fatalf("got %s", m.did(""))
		}
	})
}

func TestNoSurgeFinishesWhatFoundNoRoom(t *testing.T) {
	m := newModel()
	m.full = true
	if err := m.upgrade(); err == nil || !strings.Contains(err.Error(), "--no-surge") || m.did("drain") != "" {
		t.Fatalf("%v, after %s", err, m.did(""))
	}
	if err := m.live().upgrade(t.Context(), "1.35.0", UpgradeOptions{NoSurge: true}); err != nil || strings.Count(m.did("terminate"), "terminate") != 5 {
		t.Errorf("%v, after %s", err, m.did(""))
	}
}

func TestUpgradeWithoutSurge(t *testing.T) {
	m := newModel()
	if err := m.live().upgrade(t.Context(), "1.35.0", UpgradeOptions{NoSurge: true}); err != nil || m.did("detach") != "" || !strings.HasSuffix(m.did("terminate"), "w0, terminate w3") {
		t.Errorf("%v, after %s", err, m.did(""))
	}
}

func TestUpgradeTouchesNothingUnlessNewNodesCanWork(t *testing.T) {
	for says, settings := range map[string]fleet.Settings{
		"could not be copied":          {Downloads: []fleet.Download{{}}},
		"too old to accept the tokens": {Issuer: "https://issuer", ServiceAccounts: []fleet.ServiceAccount{{}}},
	} {
		m := newModel()
		m.records[fleet.SettingsKey], _ = fleet.Encode(settings)
		l := m.live()
		l.mirror = func(context.Context, string, []fleet.Download) error { return errors.New("the publisher is down") }
		if err := l.upgrade(t.Context(), "1.35.0", UpgradeOptions{}); err == nil || !strings.Contains(err.Error(), says) || len(m.events) > 0 {
			t.Errorf("want %q, got %v after %v", says, err, m.events)
		}
	}
}

func TestHealthNamesCertificatesThatWereNotRenewed(t *testing.T) {
	days := func(n int) time.Time { return time.Now().AddDate(0, 0, n) }
	for name, c := range map[string]struct {
		health   fleet.Health
		launched time.Time
		want     bool
	}{
		"renewed":                    {fleet.Health{Voted: true, CertificatesExpire: days(300)}, days(-900), false},
		"renewal fails":              {fleet.Health{Voted: true, CertificatesExpire: days(90)}, days(-275), true},
		"an agent that cannot":       {fleet.Health{Voted: true}, days(-275), true},
		"such an agent, still young": {fleet.Health{Voted: true}, days(-200), false},
		"no answer":                  {fleet.Health{}, days(-900), false},
	} {
		plane := fleet.Instance{ID: "p", Group: planeGroup, Launched: c.launched}
		s := survey{groups: []fleet.Group{{Name: planeGroup}}, planes: []fleet.Instance{plane}, health: map[string]fleet.Health{"p": c.health}}
		if strings.Contains(s.problems().Error(), "certificates expire") != c.want || s.outdated(plane) != c.want {
			t.Errorf("%s: %v", name, s.problems())
		}
	}
}
