//go:build e2e && linux

package aws

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"filippo.io/age"
	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"golang.org/x/tools/txtar"

	"github.com/yuba/yuba/internal/cluster/aws/fleet"
	"github.com/yuba/yuba/internal/node"
	"github.com/yuba/yuba/internal/testenv"
)

const (
	// labVariable is set in the copy of the test that runs inside the namespaces.
	labVariable = "YUBA_TEST_LAB"
	// etcdVariable names a folder with etcd and etcdutl 3.6, to use instead of the pinned etcd 3.4.
	etcdVariable = "YUBA_TEST_ETCD"

	kubernetes = "1.34.3"
	// gateway is the test's own address on the machines' network.
	gateway = "10.77.255.254"
	// broken is the revision of a template whose API servers never start.
	broken = "broken"
	// withRoles is the revision of a template for a cluster with service_accounts.
	withRoles = "roles"
	// issuer sorts after kubeadm's own, as most buckets' names do.
	issuer = "https://lab-issuer.s3.test"
)

// isolated reports whether the test runs in network and process namespaces of its own. If not, it
// runs it there. Nothing in them has a route out, and everything in them ends with the test.
func isolated(t *testing.T) bool {
	if os.Getenv(labVariable) != "" {
		return true
	}
	if os.Geteuid() != 0 {
		testenv.Unavailable(t, "root, for network namespaces,")
	}
	for _, tool := range []string{"ip", "nsenter", "moto_server", "etcd", "kubeadm", "helm"} {
		testenv.Tool(t, tool)
	}
	cmd := exec.Command(testenv.Tool(t, "unshare"), "--net", "--pid", "--mount-proc", "--fork", "--kill-child",
		must(os.Executable()), "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=35m")
	cmd.Env = append(os.Environ(), labVariable+"=1", "YUBA_TEST_BINARY="+testenv.Yuba(t))
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	if err := cmd.Run(); err != nil {
		t.Fatal(err)
	}
	return false
}

// lab is a cluster whose instances exist in moto, and are booted here as sets of namespaces.
type lab struct {
	t        *testing.T
	shell    testenv.Shell
	dir      string
	cloud    sdk.Config
	fleet    fleet.Machines
	store    fleet.Store
	zone     string
	files    string
	programs map[string]fleet.Download
	provider *provider
	// firstAgent, if set, is the yuba on machines of the first revision.
	firstAgent string

	mu       sync.Mutex
	machines map[string]*machine
	calls    map[string]int
	// mostWorkers and mostPlanes are the most that have run at once.
	mostWorkers, mostPlanes int
}

type machine struct {
	fleet.Instance
	role, disk, link string
	// init is nil while the machine is off.
	init *exec.Cmd
}

func newLab(t *testing.T, firstAgent string) *lab {
	l := &lab{t: t, firstAgent: firstAgent, dir: testenv.Files(t, ""), machines: map[string]*machine{}, calls: map[string]int{}}
	l.shell = testenv.NewShell(t, l.dir)
	for _, command := range []string{"link set lo up", "link add vpc address 02:00:00:00:00:01 type bridge", "addr add " + gateway + "/16 dev vpc", "link set vpc up"} {
		l.shell.Run("ip", strings.Fields(command)...)
	}
	moto := testenv.Moto(t, "control", "join", "issuer")
	endpoint := serially(t, gateway+":0", moto["AWS_ENDPOINT_URL"], l.noteCall)
	maps.Copy(l.shell.Env, moto)
	l.shell.Env["AWS_ENDPOINT_URL"] = endpoint
	l.shell.Env["AWS_EC2_METADATA_SERVICE_ENDPOINT"] = serve(t, gateway+":0", l.serveMetadata)
	l.cloud = cloudAt(endpoint)
	l.fleet, l.store = fleet.NewMachines(l.cloud, "lab"), fleet.NewStore(l.cloud, "control")
	l.zone = createZone(t, l.cloud, "internal.lab.test")
	l.files = serve(t, gateway+":0", http.FileServer(http.Dir(l.dir)).ServeHTTP)
	l.stock()
	l.provider = newProvider(t)
	listener := must(net.Listen("tcp", gateway+":6443"))
	t.Cleanup(func() { listener.Close() })
	go l.balance(listener)
	l.shell.Run("yuba", "cluster", "new", "aws", "lab")
	l.shell = l.shell.In("lab")
	l.createGroups()

	var hypervisor sync.WaitGroup
	hypervisor.Go(func() {
		for fleet.Sleep(t.Context(), time.Second) == nil {
			l.reconcile()
		}
	})
	t.Cleanup(func() {
		hypervisor.Wait()
		for _, m := range l.running("") {
			l.powerOff(m)
		}
		if t.Failed() {
			l.printLogs()
		}
	})
	return l
}

func (l *lab) publish(name string, data []byte) fleet.Download {
	check(os.WriteFile(filepath.Join(l.dir, name), data, 0o644))
	return fleet.Download{URL: l.files + "/" + name, SHA256: fmt.Sprintf("%x", sha256.Sum256(data))}
}

func tgz(archive string) []byte {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	writer := tar.NewWriter(zipped)
	for _, file := range txtar.Parse([]byte(archive)).Files {
		check(writer.WriteHeader(&tar.Header{Name: file.Name, Size: int64(len(file.Data)), Mode: 0o755}))
		must(writer.Write(file.Data))
	}
	check(writer.Close())
	check(zipped.Close())
	return out.Bytes()
}

const standInChart = `-- ebs/Chart.yaml --
{apiVersion: v2, name: ebs, version: 1.0.0}
-- ebs/templates/controller.yaml --
apiVersion: apps/v1
kind: Deployment
metadata: {name: ebs-csi-controller}
spec:
  selector: {matchLabels: {app: ebs}}
  template:
    metadata: {labels: {app: ebs}}
    spec: {containers: [{name: ebs, image: "{{ .Values.image }}:{{ .Values.tag }}"}]}
`

// stock publishes what the agents download, as scripts that run the pinned programs.
func (l *lab) stock() {
	script := func(path string) string { return "#!/bin/sh\nexec '" + path + "' \"$@\"\n" }
	etcd := testenv.Tool(l.t, "etcd")
	// In 3.4 it is etcdctl that restores, and it cannot bump the revision.
	etcdutl := "#!/bin/sh\nfor a; do shift; case $a in --bump-revision=*|--mark-compacted) ;; *) set -- \"$@\" \"$a\";; esac; done\n" +
		script(testenv.Tool(l.t, "etcdctl"))
	if dir := os.Getenv(etcdVariable); dir != "" {
		etcd, etcdutl = filepath.Join(dir, "etcd"), script(filepath.Join(dir, "etcdutl"))
	}
	packed := l.publish("tools.tgz", tgz("-- x/etcdutl --\n"+etcdutl+"-- x/helm --\n"+script(testenv.Tool(l.t, "helm"))))
	packed.Unpack = true
	l.programs = map[string]fleet.Download{"kubeadm": l.publish("kubeadm", []byte(script(testenv.Tool(l.t, "kubeadm")))), "etcdutl": packed, "helm": packed}
	l.apply("1")

	// All that a machine has on its PATH, so that kubeadm cannot find this machine's systemctl.
	path := filepath.Join(l.dir, "path")
	check(os.Mkdir(path, 0o755))
	check(os.WriteFile(path+"/systemctl", []byte("#!/bin/sh\n"), 0o755))
	for name, target := range map[string]string{"yuba": testenv.Yuba(l.t), "etcd": etcd,
		"kube-apiserver": testenv.Tool(l.t, "kube-apiserver"), "kube-controller-manager": testenv.Tool(l.t, "kube-controller-manager")} {
		check(os.Symlink(target, filepath.Join(path, name)))
	}
}

// apply writes the settings as the stack does.
func (l *lab) apply(addonTag string, accounts ...fleet.ServiceAccount) {
	chart := l.publish("chart.tgz", tgz(standInChart))
	check(l.store.Put(l.t.Context(), fleet.SettingsKey, fleet.Settings{
		Kubernetes: kubernetes, JoinBucket: "join", Downloads: []fleet.Download{l.programs["kubeadm"], l.programs["helm"], chart},
		Issuer: issuer, IssuerBucket: "issuer", ServiceAccounts: accounts, SnapshotRecipients: []string{ownKey().Recipient().String()},
		Addons: []fleet.Addon{{
			Name: "ebs", Chart: chart, HostNetwork: []string{"ebs-csi-controller"},
			Values: []object{{"image": "driver", "tag": "default"}, {"tag": addonTag}},
		}},
	}))
}

// ownKey is the user's key in snapshots.recipients.
var ownKey = sync.OnceValue(func() *age.X25519Identity { return must(age.GenerateX25519Identity()) })

func (l *lab) createGroups() {
	ctx, compute := l.t.Context(), ec2.NewFromConfig(l.cloud)
	vpc := must(compute.CreateVpc(ctx, &ec2.CreateVpcInput{CidrBlock: sdk.String("10.77.0.0/16")})).Vpc.VpcId
	subnet := must(compute.CreateSubnet(ctx, &ec2.CreateSubnetInput{VpcId: vpc, CidrBlock: sdk.String("10.77.0.0/20")})).Subnet.SubnetId
	template := must(compute.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: sdk.String("lab"), LaunchTemplateData: &ec2types.RequestLaunchTemplateData{ImageId: sdk.String("ami-12c6146b"), InstanceType: "m5.large"},
	})).LaunchTemplate.LaunchTemplateId
	for role, size := range map[string]int32{fleet.ControlPlane: 3, fleet.Worker: 1} {
		must(autoscaling.NewFromConfig(l.cloud).CreateAutoScalingGroup(ctx, &autoscaling.CreateAutoScalingGroupInput{
			AutoScalingGroupName: &role, MinSize: &size, MaxSize: &size, DesiredCapacity: &size, VPCZoneIdentifier: subnet,
			LaunchTemplate: &asgtypes.LaunchTemplateSpecification{LaunchTemplateId: template, Version: sdk.String("1")},
			Tags: asgTags(role, map[string]string{fleet.TagCluster: "lab", fleet.TagRole: role, fleet.TagRevision: "1",
				fleet.TagKubernetes: kubernetes, fleet.TagBucket: "control", fleet.TagDrainMinutes: "15"}),
		}))
	}
}

func asgTags(group string, tags map[string]string) (list []asgtypes.Tag) {
	for key, value := range tags {
		list = append(list, asgtypes.Tag{ResourceId: &group, ResourceType: sdk.String("auto-scaling-group"), Key: &key, Value: &value, PropagateAtLaunch: sdk.Bool(true)})
	}
	return list
}

// revise does what applying a changed launch template does.
func (l *lab) revise(revision string) {
	for _, group := range []string{fleet.ControlPlane, fleet.Worker} {
		must(autoscaling.NewFromConfig(l.cloud).CreateOrUpdateTags(l.t.Context(), &autoscaling.CreateOrUpdateTagsInput{
			Tags: asgTags(group, map[string]string{fleet.TagRevision: revision}),
		}))
	}
}

// reconcile boots the instances that moto has started, and pulls the plug on those that it has terminated.
func (l *lab) reconcile() {
	ctx, alive := context.Background(), map[string]bool{}
	var fresh []*machine
	for _, role := range []string{fleet.ControlPlane, fleet.Worker} {
		for _, instance := range must(l.fleet.Instances(ctx, role)) {
			alive[instance.ID] = true
			l.mu.Lock()
			if l.machines[instance.ID] == nil {
				m := &machine{Instance: instance, role: role, disk: filepath.Join(l.dir, instance.ID)}
				l.machines[instance.ID], fresh = m, append(fresh, m)
			}
			l.mu.Unlock()
		}
	}
	for _, m := range l.running("") {
		if !alive[m.ID] {
			l.powerOff(m)
		}
	}
	for _, m := range fresh {
		l.image(m)
	}
	l.powerOn(fresh...)
	workers, planes := len(l.running(fleet.Worker)), len(l.running(fleet.ControlPlane))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.mostWorkers, l.mostPlanes = max(l.mostWorkers, workers), max(l.mostPlanes, planes)
}

// image gives a machine the disk that the launch template's user data would leave.
func (l *lab) image(m *machine) {
	config := node.Config{
		Cluster: "lab", Region: region, Role: m.role, Endpoint: "api.internal.lab.test", Kubernetes: kubernetes, JoinBucket: "join",
		Programs: l.programs, Kubelet: object{"maxPods": 42}, PollSeconds: 1,
	}
	if m.role == fleet.Worker {
		config.Labels, config.Taints = map[string]string{"pool": "general"}, []node.Taint{{Key: "a", Value: "b", Effect: "NoSchedule"}}
	} else {
		config.ControlPlane = &node.ControlPlane{Bucket: "control", Names: []string{gateway}, PodRange: "10.244.0.0/16", ServiceRange: "10.96.0.0/16",
			ZoneID: l.zone, Zone: "internal.lab.test", SnapshotMinutes: 1, SnapshotsKept: 2}
		if plane := config.ControlPlane; l.firstAgent == "" {
			plane.ClusterDomain, plane.UseIssuer, plane.Flags = "lab.internal", m.Revision == withRoles, map[string]string{"service-node-port-range": "20000-20100"}
			plane.OIDC = &node.OIDC{IssuerURL: l.provider.url, ClientID: "lab", CA: l.provider.ca, RequiredClaims: map[string]string{"hd": "lab.test"}}
			plane.Audit = &node.Audit{Enabled: true}
		}
	}
	disk := fmt.Sprintf("-- etc/yuba/node.json --\n%s\n-- etc/hosts --\n127.0.0.1 localhost\n%s %s\n-- lib/.keep --\n-- log/.keep --\n", must(fleet.Encode(config)), gateway, config.Endpoint)
	if m.Revision == broken {
		disk += "-- " + brokenAPI[1:] + " --\n"
	}
	testenv.Write(l.t, m.disk, disk)
	if l.firstAgent != "" && m.Revision == "1" {
		check(os.Symlink(l.firstAgent, m.disk+"/yuba"))
	}
}

// powerOn connects the machines, and then lets them all start at the same moment.
func (l *lab) powerOn(machines ...*machine) {
	for _, m := range machines {
		env := maps.Clone(l.shell.Env)
		// The metadata service is the mock that AWS_EC2_METADATA_SERVICE_ENDPOINT names.
		delete(env, "AWS_EC2_METADATA_DISABLED")
		maps.Copy(env, map[string]string{machineVariable: m.disk, etcdVariable: os.Getenv(etcdVariable), "PATH": m.disk + ":" + filepath.Join(l.dir, "path"), "GOGC": "300"})
		cmd := exec.Command(must(os.Executable()))
		log := must(os.OpenFile(m.disk+"/machine.log", os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644))
		defer log.Close()
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = "/", env.List(), log, log
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS}
		defer must(cmd.StdinPipe()).Close()
		check(cmd.Start())
		pid := strconv.Itoa(cmd.Process.Pid)
		l.ip("link add v"+pid+" master vpc up type veth peer name eth0 netns "+pid, "")
		l.ip("link set lo up\nlink set eth0 up\naddr add "+m.Address+"/16 dev eth0\nroute add default via "+gateway, pid)
		l.mu.Lock()
		m.init, m.link = cmd, "v"+pid
		l.mu.Unlock()
	}
}

// ip runs commands in the network namespace of a process, or in the test's.
func (l *lab) ip(commands, pid string) {
	cmd := l.shell.Command("ip", "-batch", "-")
	if pid != "" {
		cmd = l.shell.Command("nsenter", "--target", pid, "--net", cmd.Path, "-batch", "-")
	}
	cmd.Stdin = strings.NewReader(commands + "\n")
	if output, err := cmd.CombinedOutput(); err != nil {
		l.t.Errorf("ip %s: %v: %s", commands, err, output)
	}
}

func (l *lab) powerOff(m *machine) {
	l.mu.Lock()
	cmd := m.init
	m.init = nil
	l.mu.Unlock()
	if cmd != nil {
		l.ip("link delete "+m.link, "")
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
}

// terminate kills machines without warning, as a failed host would. Their group replaces them.
func (l *lab) terminate(machines ...*machine) {
	var ids []string
	for _, m := range machines {
		l.powerOff(m)
		ids = append(ids, m.ID)
	}
	must(ec2.NewFromConfig(l.cloud).TerminateInstances(l.t.Context(), &ec2.TerminateInstancesInput{InstanceIds: ids}))
}

// running lists the machines of a role, or of any, by id.
func (l *lab) running(role string) (machines []*machine) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(l.machines)) {
		if m := l.machines[id]; m.init != nil && (role == "" || m.role == role) {
			machines = append(machines, m)
		}
	}
	return machines
}

func (l *lab) machineAt(remote string) *machine {
	for _, m := range l.running("") {
		if strings.HasPrefix(remote, m.Address+":") {
			return m
		}
	}
	return nil
}

func (l *lab) noteCall(r *http.Request, body []byte) {
	if m := l.machineAt(r.RemoteAddr); m != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.calls[m.role+" "+iamCall(r, body)]++
	}
}

func (m *machine) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(m.disk, name))
	return string(data)
}

func (l *lab) printLogs() {
	for _, m := range l.machines {
		for name, size := range map[string]int{"yuba": 2500, "machine": 300, "etcd": 400, "kube-apiserver": 300} {
			if log := m.read(name + ".log"); log != "" {
				l.t.Logf("%s %s %s:\n%s", m.role, m.ID, name, log[max(0, len(log)-size):])
			}
		}
	}
}
