//go:build e2e && linux

package aws

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/aws/aws-sdk-go-v2/service/route53"

	"github.com/yuba/yuba/internal/cluster/aws/fleet"
)

const configMaps = "/api/v1/namespaces/default/configmaps"

// life is one cluster, from its founding to its restore. Each step starts where the last one ended.
type life struct {
	*lab
	api *kubeAPI
	// written are the config maps whose creation was acknowledged.
	written []string
	// earlyToken is a service account's, from before the cluster had service_accounts.
	earlyToken string
}

func TestLifeOfACluster(t *testing.T) {
	t.Parallel()
	if !isolated(t) {
		return
	}
	defer reportPanic(t)
	l := &life{lab: newLab(t, "")}
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"three agents form one cluster", l.form},
		{"the API server has its settings", l.checkAPI},
		{"a tunnel reaches the API", l.tunnel},
		{"the founder is killed and replaced while the publishers are down", l.replaceFounder},
		{"a node that is cut off stays a member", l.cutOff},
		{"a reboot changes nothing", l.reboot},
		{"taints are heeded", l.taints},
		{"a node that its group ends is drained", l.scaleIn},
		{"every node is rolled", l.roll},
		{"pods get their service account's role", l.checkRoles},
		{"all are lost and restored", l.restore},
		{"eleven months on, certificates are renewed", l.renew},
		{"agents ask only what their roles allow", l.checkCalls},
	} {
		passed := t.Run(step.name, func(t *testing.T) {
			defer reportPanic(t)
			step.run(t)
		})
		if !passed {
			return
		}
	}
}

func (l *life) yuba(t *testing.T, args ...string) string {
	t.Helper()
	sh := l.shell
	sh.T = t
	return sh.Run("yuba", append([]string{"cluster", "--non-interactive"}, args...)...)
}

func (l *life) record() (record fleet.Cluster) {
	must(l.store.Get(l.t.Context(), fleet.ClusterKey, &record))
	return record
}

func ids(machines []*machine) (list []string) {
	for _, m := range machines {
		list = append(list, m.ID)
	}
	return list
}

// members asks etcd itself, not an agent.
func (l *life) members(on *machine) (members []string) {
	pki := on.disk + "/etc/kubernetes/pki/etcd/"
	outcome := l.shell.Try("etcdctl", "--endpoints", "https://"+on.Address+":2379", "--cacert", pki+"ca.crt",
		"--cert", pki+"healthcheck-client.crt", "--key", pki+"healthcheck-client.key", "--command-timeout", "1m", "member", "list")
	for line := range strings.Lines(outcome.Stdout) {
		fields := strings.Split(strings.TrimSpace(line), ", ")
		members = append(members, fields[2]+map[string]string{"true": " (learner)"}[fields[5]])
	}
	slices.Sort(members)
	return members
}

// settle waits until the cluster is healthy, and makes sure that it is one cluster with all its data.
func (l *life) settle(t *testing.T) {
	t.Helper()
	l.yuba(t, "health", "--timeout", patience.String())
	planes := l.running(fleet.ControlPlane)
	same(t, "control planes", len(planes), 3)
	for _, m := range planes {
		same(t, "the members on "+m.ID, l.members(m), ids(planes))
	}
	if l.api != nil {
		l.checkWrites(t)
	}
}

func (l *life) checkWrites(t *testing.T) {
	t.Helper()
	var have []string
	eventually(t, "reading", func() (err error) {
		have, err = l.api.names(configMaps)
		return err
	})
	if lost := slices.DeleteFunc(slices.Clone(l.written), func(name string) bool { return slices.Contains(have, name) }); len(lost) > 0 {
		t.Fatalf("%d of %d acknowledged writes are lost: %v", len(lost), len(l.written), lost)
	}
}

// create tries until the object exists.
func (l *life) create(t *testing.T, path string, body object) {
	t.Helper()
	eventually(t, "creating in "+path, func() error {
		if err := l.api.call(http.MethodPost, path, body, nil); err != nil && !strings.Contains(err.Error(), "AlreadyExists") {
			return err
		}
		return nil
	})
}

func (l *life) write(t *testing.T, name string) {
	l.create(t, configMaps, object{"metadata": object{"name": name}})
	l.written = append(l.written, name)
}

func (l *life) form(t *testing.T) {
	l.settle(t)
	for _, m := range l.running(fleet.ControlPlane) {
		log, founder := m.read("yuba.log"), m.ID == l.record().Founder
		same(t, m.ID+" founded", strings.Contains(log, "elected as the founder"), founder)
		same(t, m.ID+" gives the load balancer time to drop it", strings.Contains(m.read("etc/kubernetes/manifests/kube-apiserver.yaml"), "--shutdown-delay-duration=20s"), true)
		same(t, m.ID+" was a learner first", strings.Contains(log, "promoted from learner"), !founder)
	}
	l.yuba(t, "kubeconfig", "--out", "kubeconfig")
	l.api = must(openAPI(filepath.Join(l.shell.Dir, "kubeconfig")))
	l.write(t, "first")
	l.checkAddon(t, "driver:1")
	l.checkRecords(t)
	l.checkWorker(t)
}

func (l *life) checkAddon(t *testing.T, image string) {
	eventually(t, "the add-ons", func() error {
		var deployment struct {
			Spec struct {
				Template struct {
					Spec struct {
						HostNetwork bool
						Containers  []struct{ Image string }
					}
				}
			}
		}
		err := errors.Join(l.api.call(http.MethodGet, "/apis/apps/v1/namespaces/kube-system/deployments/ebs-csi-controller", nil, &deployment),
			l.api.call(http.MethodGet, "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy", nil, nil))
		if pod := deployment.Spec.Template.Spec; err == nil && (!pod.HostNetwork || pod.Containers[0].Image != image) {
			err = fmt.Errorf("the pod is %+v", pod)
		}
		return err
	})
}

func (l *life) checkRecords(t *testing.T) {
	eventually(t, "the etcd records", func() error {
		var got, want []string
		for _, m := range l.running(fleet.ControlPlane) {
			host := m.ID + ".etcd.internal.lab.test."
			want = append(want, host+" "+m.Address, "_etcd-server-ssl._tcp.internal.lab.test. 0 0 2380 "+host, "_etcd-client-ssl._tcp.internal.lab.test. 0 0 2379 "+host)
		}
		for _, set := range must(route53.NewFromConfig(l.cloud).ListResourceRecordSets(t.Context(), &route53.ListResourceRecordSetsInput{HostedZoneId: &l.zone})).ResourceRecordSets {
			for _, record := range set.ResourceRecords {
				if set.Type == "A" || set.Type == "SRV" {
					got = append(got, *set.Name+" "+*record.Value)
				}
			}
		}
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return nil
	})
}

func (l *life) checkWorker(t *testing.T) {
	worker := l.running(fleet.Worker)[0]
	eventually(t, "the worker's agent", worker.logged("this node is set up"))
	flags := worker.read("lib/kubelet/kubeadm-flags.env")
	for _, flag := range []string{"--cloud-provider=external", "--node-labels=pool=general", "--register-with-taints=a=b:NoSchedule", "--provider-id=aws:///us-east-1a/" + worker.ID} {
		same(t, flag+" in "+flags, strings.Contains(flags, flag), true)
	}
	for _, m := range l.running("") {
		same(t, "the kubelet's settings on "+m.role, strings.Contains(m.read("lib/kubelet/config.yaml"), "maxPods: 42"), true)
	}
	check(filepath.WalkDir(worker.disk, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".key") || strings.HasSuffix(path, "admin.conf") {
			t.Errorf("the worker has %s", path)
		}
		return err
	}))
	var join fleet.Join
	must(fleet.NewStore(l.cloud, "join").Get(t.Context(), fleet.JoinKey, &join))
	same(t, "the token is short-lived", time.Until(join.Expires) <= 30*time.Minute, true)
	same(t, "the token is in the log", strings.Contains(worker.read("yuba.log"), join.Token), false)
	bearer := must(openAPI(worker.disk + "/etc/kubernetes/kubelet.conf"))
	bearer.cluster["server"] = l.api.cluster["server"]
	if _, err := bearer.names("/api/v1/secrets"); err == nil || !strings.Contains(err.Error(), "Forbidden") {
		t.Errorf("the worker lists secrets: %v", err)
	}
}

func (m *machine) logged(text string) func() error {
	return func() error {
		if log := m.read("yuba.log"); !strings.Contains(log, text) {
			return fmt.Errorf("%s has not logged %q:\n%s", m.ID, text, log)
		}
		return nil
	}
}

func (l *life) replaceFounder(t *testing.T) {
	eventually(t, "the copies in the bucket", func() error {
		if keys := must(l.store.Sibling("join").List(t.Context(), fleet.DownloadPrefix)); len(keys) < 3 {
			return fmt.Errorf("there are only %v", keys)
		}
		return nil
	})
	check(errors.Join(os.Remove(l.dir+"/kubeadm"), os.Remove(l.dir+"/tools.tgz")))
	before := l.record()
	planes := l.running(fleet.ControlPlane)
	l.terminate(planes[slices.Index(ids(planes), before.Founder)])
	l.settle(t)
	same(t, "the cluster's record", l.record(), before)
	l.checkRecords(t)
	// The cloud controller would do this.
	eventually(t, "deleting its node", func() error { return l.api.call(http.MethodDelete, "/api/v1/nodes/"+before.Founder, nil, nil) })
}

func (l *life) cutOff(t *testing.T) {
	planes := l.running(fleet.ControlPlane)
	victim, witness := planes[0], planes[1]
	l.ip("link set "+victim.link+" nomaster", "")
	eventually(t, "being reported", func() error {
		reply, err := l.store.Ask(t.Context(), witness.ID, fleet.Request{Action: fleet.ActionHealth}, patience)
		if err == nil && !strings.Contains(fmt.Sprint(reply.Health.Problems), "member "+victim.ID+" is unhealthy") {
			err = fmt.Errorf("%+v", reply.Health)
		}
		return err
	})
	l.write(t, "while-cut-off")
	// By its second look at EC2, the leader has acted on the first.
	looks := l.count("control-plane ec2:DescribeInstances *")
	eventually(t, "the leader's looks at EC2", func() error {
		if l.count("control-plane ec2:DescribeInstances *") < looks+2 {
			return errors.New("too few")
		}
		return nil
	})
	l.revise("2")
	wantFailure(t, l.shell.Try("yuba", "cluster", "upgrade", "-auto-approve", "--timeout", "5s"), "not healthy enough to lose a node", victim.ID)
	l.revise("1")
	same(t, "members", l.members(witness), ids(planes))
	l.ip("link set "+victim.link+" master vpc", "")
	l.settle(t)
	same(t, "control planes", ids(l.running(fleet.ControlPlane)), ids(planes))
}

func (l *life) reboot(t *testing.T) {
	m := l.running(fleet.ControlPlane)[0]
	files := func() map[string]time.Time {
		times := map[string]time.Time{}
		check(filepath.WalkDir(m.disk+"/etc", func(path string, entry fs.DirEntry, err error) error {
			times[path] = must(entry.Info()).ModTime()
			return err
		}))
		return times
	}
	before := files()
	l.powerOff(m)
	check(os.Remove(m.disk + "/yuba.log"))
	l.powerOn(m)
	l.settle(t)
	same(t, "the node's files are untouched", maps.Equal(before, files()), true)
	same(t, "it joined again", strings.Contains(m.read("yuba.log"), "learner"), false)
}

// taints plays the controllers that the lab lacks.
func (l *life) taints(t *testing.T) {
	const pods = "/api/v1/namespaces/default/pods"
	worker := l.running(fleet.Worker)[0].ID
	taint := func(taints ...object) {
		eventually(t, "tainting", func() error {
			return l.api.call(http.MethodPatch, "/api/v1/nodes/"+worker, object{"spec": object{"unschedulable": false, "taints": taints}}, nil)
		})
	}
	taint(object{"key": "node.cloudprovider.kubernetes.io/uninitialized", "effect": "NoSchedule"})
	eventually(t, "being reported", func() error {
		outcome := l.shell.Try("yuba", "cluster", "health", "--timeout", "5s")
		if wantFailure(t, outcome, "not healthy"); !strings.Contains(outcome.Stderr, worker+": the cloud controller has not initialised") {
			return errors.New(outcome.Stderr)
		}
		return nil
	})

	taint(object{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule", "timeAdded": "2020-01-01T00:00:00Z"})
	release := l.guardedPod(t, worker)
	waiting := func() []string {
		request := fleet.Request{Action: fleet.ActionDrain, Node: worker, KeepUnmanaged: true}
		return must(l.store.Ask(t.Context(), l.running(fleet.ControlPlane)[0].ID, request, patience)).Waiting
	}
	same(t, "pods that hold a drain up while their budget is spent", len(waiting()), 1)
	l.awaitCordon(t, worker)
	release()
	same(t, "pods that hold it up although they would only come back", waiting(), "[]")
	check(l.api.call(http.MethodPatch, pods+"/guarded", object{"metadata": object{"ownerReferences": nil}}, nil))
	same(t, "a pod without a controller holds it up", strings.Contains(fmt.Sprint(waiting()), "default/guarded: no controller"), true)
	same(t, "pods", must(l.api.names(pods)), "[guarded]")
	check(l.api.call(http.MethodDelete, pods+"/guarded", nil, nil))
	taint()
	check(l.api.call(http.MethodPatch, "/api/v1/nodes/"+worker, object{"metadata": object{"labels": object{excludeLabel: nil}}}, nil))
}

// keepWriting notes each write that the cluster acknowledges, until the returned function is called.
func (l *life) keepWriting(t *testing.T) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	var acknowledged []string
	attempts, failures := 0, map[string]int{}
	writer.Go(func() {
		for ; fleet.Sleep(ctx, 400*time.Millisecond) == nil; attempts++ {
			name := fmt.Sprintf("write-%d-%d", len(l.written), attempts)
			if err := l.api.call(http.MethodPost, configMaps, object{"metadata": object{"name": name}}, nil); err == nil {
				acknowledged = append(acknowledged, name)
			} else {
				failures[regexp.MustCompile(`:\d{5}`).ReplaceAllString(err.Error(), "")]++
			}
		}
	})
	return func() {
		cancel()
		writer.Wait()
		t.Logf("%d of %d writes were acknowledged; the others: %v", len(acknowledged), attempts, failures)
		if len(acknowledged) < 10 {
			t.Error("too few to prove anything")
		}
		l.written = append(l.written, acknowledged...)
	}
}

// guardedPod puts a pod on a node, under a budget that allows no disruption.
func (l *life) guardedPod(t *testing.T, node string) (release func()) {
	const pods, budgets = "/api/v1/namespaces/default/pods", "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
	l.create(t, "/api/v1/namespaces/default/serviceaccounts", object{"metadata": object{"name": "default"}})
	l.create(t, pods, object{"metadata": object{"name": "guarded", "labels": object{"app": "guarded"},
		"ownerReferences": []object{{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "guarded", "uid": "1"}}},
		"spec": object{"nodeName": node, "terminationGracePeriodSeconds": 0, "containers": []object{{"name": "a", "image": "a"}}}})
	l.create(t, budgets, object{"metadata": object{"name": "guarded"}, "spec": object{"minAvailable": 1, "selector": object{"matchLabels": object{"app": "guarded"}}}})
	status := func(path string, status object) {
		eventually(t, "setting a status", func() error {
			return l.api.call(http.MethodPatch, path+"/guarded/status", object{"status": status}, nil)
		})
	}
	status(pods, object{"phase": "Running", "conditions": []object{{"type": "Ready", "status": "True"}}})
	status(budgets, object{"observedGeneration": 1, "disruptionsAllowed": 0})
	return func() {
		same(t, "pods while the budget is spent", must(l.api.names(pods)), "[guarded]")
		status(budgets, object{"disruptionsAllowed": 1})
	}
}

// upgradeUntil runs an upgrade that must stop for the given reason. On a slow machine a short limit
// may stop it earlier, and it is then resumed.
func (l *life) upgradeUntil(t *testing.T, reasons ...string) {
	t.Helper()
	eventually(t, "the upgrade", func() error {
		outcome := l.shell.Try("yuba", "cluster", "upgrade", "-auto-approve", "--timeout", "10s")
		wantFailure(t, outcome, "the upgrade has stopped")
		if slices.ContainsFunc(reasons, func(reason string) bool { return !strings.Contains(outcome.Stderr, reason) }) {
			return errors.New(outcome.Stderr)
		}
		t.Log("\n" + outcome.Stderr)
		return nil
	})
}

func (l *life) roll(t *testing.T) {
	old := ids(l.running(""))
	survivors := func() int {
		return len(slices.DeleteFunc(ids(l.running("")), func(id string) bool { return !slices.Contains(old, id) }))
	}
	release := l.guardedPod(t, must(l.fleet.Instances(t.Context(), fleet.ControlPlane))[0].ID)
	stop := l.keepWriting(t)

	l.revise(broken)
	l.upgradeUntil(t, "no healthy replacement has come", "/readyz fails")
	same(t, "old nodes, after an unhealthy replacement", survivors(), 4)

	l.revise(withRoles)
	l.apply("2", fleet.ServiceAccount{Namespace: "default", Name: "web", Role: webRole})
	l.upgradeUntil(t, "default/guarded", "disruption budget")
	same(t, "old nodes, while a budget holds the first drain up", survivors(), 4)
	// The group started the failed replacement's successor while its hook still held that one.
	l.mu.Lock()
	l.mostWorkers, l.mostPlanes = 0, 0
	l.mu.Unlock()
	release()
	l.yuba(t, "upgrade", "--timeout", patience.String())
	stop()
	same(t, "old nodes at the end", survivors(), 0)
	l.mu.Lock()
	same(t, "the most workers and control planes at once", []int{l.mostWorkers, l.mostPlanes}, "[2 4]")
	l.mu.Unlock()
	l.settle(t)
	same(t, "nodes", must(l.api.names("/api/v1/nodes")), ids(l.running("")))
	same(t, "pods", must(l.api.names("/api/v1/pods")), "[]")
	same(t, "a second upgrade", l.yuba(t, "upgrade"), "Every node is up to date.\n")
	l.checkAddon(t, "driver:2")
	l.checkRecords(t)
}

func (l *life) restore(t *testing.T) {
	const password = "correct horse battery staple"
	l.create(t, "/api/v1/namespaces/default/secrets", object{"metadata": object{"name": "login"}, "stringData": object{"password": password}})
	l.yuba(t, "backup", "--out", "etcd.db")
	saved := must(os.ReadFile(filepath.Join(l.shell.Dir, "etcd.db")))
	same(t, "the Secret can be read in the snapshot", bytes.Contains(saved, []byte(password)), false)
	opened := must(io.ReadAll(must(age.Decrypt(bytes.NewReader(saved), ownKey()))))
	check(fleet.VerifySnapshot(bytes.NewReader(opened)))
	same(t, "it can be read with a recipient's key", bytes.Contains(opened, []byte(password)), true)

	planes := ids(l.running(fleet.ControlPlane))
	check(os.WriteFile(filepath.Join(l.shell.Dir, "short.db"), saved[:len(saved)-1], 0o600))
	wantFailure(t, l.shell.Try("yuba", "cluster", "restore", "-auto-approve", "--from", "short.db"), "nothing was terminated", "cannot be restored")
	same(t, "control planes", ids(l.running(fleet.ControlPlane)), planes)
	l.create(t, configMaps, object{"metadata": object{"name": "too-late"}})
	same(t, "periodic snapshots were taken", strings.Contains(l.yuba(t, "snapshots"), fleet.ReasonPeriodic), true)

	before := l.record()
	l.terminate(l.running("")...)
	eventually(t, "the replacements' refusal to found", func() error {
		planes := l.running(fleet.ControlPlane)
		if len(planes) < 3 {
			return errors.New("they have not booted")
		}
		const advice = "run `yuba cluster restore`"
		return errors.Join(planes[0].logged(advice)(), planes[1].logged(advice)(), planes[2].logged(advice)())
	})
	same(t, "the cluster's record", l.record(), before)

	l.yuba(t, "restore", "--from", "etcd.db", "--timeout", patience.String())
	l.settle(t)
	same(t, "generation", l.record().Generation, before.Generation+1)
	same(t, "a write from after the snapshot is there", slices.Contains(must(l.api.names(configMaps)), "too-late"), false)
	l.write(t, "last")
	l.checkRecords(t)
}

func (l *life) count(call string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.calls[call]
}

func (l *life) checkCalls(t *testing.T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	same(t, "calls were seen", len(l.calls) > 10, true)
	for call := range l.calls {
		role, call, _ := strings.Cut(call, " ")
		same(t, role+" may "+call, slices.Contains(agentCalls[role], call), true)
	}
}

// releasedVariable names a binary of yuba's first release, which CI does not have.
const releasedVariable = "YUBA_TEST_RELEASED"

func TestClusterOfTheFirstRelease(t *testing.T) {
	released := os.Getenv(releasedVariable)
	if released == "" {
		t.Skip(releasedVariable + " is not set")
	}
	if !isolated(t) {
		return
	}
	defer reportPanic(t)
	l := &life{lab: newLab(t, released)}
	l.settle(t)
	l.yuba(t, "kubeconfig", "--out", "kubeconfig")
	l.api = must(openAPI(filepath.Join(l.shell.Dir, "kubeconfig")))
	l.write(t, "first")
	saved := strings.Fields(l.yuba(t, "backup", "--out", "etcd.db"))[0]
	check(fleet.VerifySnapshot(must(os.Open(filepath.Join(l.shell.Dir, "etcd.db")))))

	l.revise("2")
	l.yuba(t, "upgrade", "--timeout", patience.String())
	l.settle(t)
	l.create(t, configMaps, object{"metadata": object{"name": "too-late"}})
	l.yuba(t, "restore", "--from", saved, "--timeout", patience.String())
	l.settle(t)
	same(t, "a write from after the snapshot is there", slices.Contains(must(l.api.names(configMaps)), "too-late"), false)
}
