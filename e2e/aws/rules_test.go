//go:build e2e && linux

package aws

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/yuba/yuba/internal/cluster/aws/fleet"
	"github.com/yuba/yuba/internal/node"
)

var zones = []string{"us-east-1a", "us-east-1b", "us-east-1c"}

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func (r result) checkCommon(t *testing.T) {
	for name, check := range map[string]func(*testing.T){
		"network": r.checkNetwork, "groups": r.checkGroups, "buckets": r.checkBuckets, "settings": r.checkSettings,
		"roles": r.checkRoles, "Session Manager": r.checkSessions, "the EBS driver": r.checkVolumes,
		"hostPort": r.checkHostPort, "the cloud controller's image": r.checkControllerImage,
		"templates": func(t *testing.T) {
			r.checkTemplate(t, "control.plane", "control-plane", "node", "control-plane")
			r.checkTemplate(t, "general", "worker", "node")
		},
	} {
		t.Run(name, func(t *testing.T) {
			defer reportPanic(t)
			check(t)
		})
	}
}

func (r result) checkNetwork(t *testing.T) {
	owner := "kubernetes.io/cluster/" + r.name
	for _, zone := range zones {
		public, private := r.one("aws_subnet.public", zone), r.one("aws_subnet.private", zone)
		publicTags, privateTags := public["tags"].(map[string]any), private["tags"].(map[string]any)
		same(t, "zones", []any{public["availability_zone"], private["availability_zone"]}, []string{zone, zone})
		same(t, "public tags", []any{publicTags[owner], publicTags["kubernetes.io/role/elb"], publicTags["kubernetes.io/role/internal-elb"]}, "[owned 1 <nil>]")
		same(t, "private tags", []any{privateTags[owner], privateTags["kubernetes.io/role/elb"], privateTags["kubernetes.io/role/internal-elb"]}, "[owned <nil> 1]")
		same(t, "public addresses for nodes", private["map_public_ip_on_launch"], false)

		nat, route, association := r.one("aws_nat_gateway.this", zone), r.one("aws_route.nat", zone), r.one("aws_route_table_association.private", zone)
		same(t, "the NAT gateway's subnet", nat["subnet_id"], public["id"])
		same(t, "the way out of "+zone, []any{association["subnet_id"], association["route_table_id"], route["destination_cidr_block"], route["nat_gateway_id"]},
			[]any{private["id"], route["route_table_id"], "0.0.0.0/0", nat["id"]})
		same(t, "the public route table", r.one("aws_route_table_association.public", zone)["route_table_id"], r.one("aws_route.internet")["route_table_id"])
	}
	for _, side := range []string{"public", "internal"} {
		same(t, "the API's alias", r.one("aws_route53_record.api", side).block("alias")["name"], r.one("aws_lb.api")["dns_name"])
	}
	same(t, "the balancer's type", r.one("aws_lb.api")["load_balancer_type"], "network")
	same(t, "the balancer's check", r.one("aws_lb_target_group.api").block("health_check")["path"], "/readyz")
}

// checkIngress compares every way in, as EC2 lists them, with those that the nodes need and the extra ones.
func (r result) checkIngress(t *testing.T, extra []string) {
	names := map[string]string{}
	for address, group := range r.resources {
		if name, found := strings.CutPrefix(address, "aws_security_group.this"); found {
			names[group.text("id")] = strings.Trim(name, `["]`)
			tag := group["tags"].(map[string]any)["kubernetes.io/cluster/"+r.name]
			same(t, "whether the cloud controller may change "+name, tag != nil, name == `["node"]`)
		}
	}
	var got []string
	// Hubble's and the node exporter's.
	open := map[int32]bool{4244: false, 9100: false}
	for _, group := range must(ec2.NewFromConfig(r.cloud).DescribeSecurityGroups(t.Context(), nil)).SecurityGroups {
		for _, rule := range group.IpPermissions {
			var sources []string
			for _, pair := range rule.UserIdGroupPairs {
				sources = append(sources, names[*pair.GroupId])
			}
			for _, from := range rule.IpRanges {
				sources = append(sources, *from.CidrIp)
			}
			for _, from := range rule.Ipv6Ranges {
				sources = append(sources, *from.CidrIpv6)
			}
			for _, source := range sources {
				if to := names[*group.GroupId]; to != "" {
					for port := range open {
						open[port] = open[port] || source == "node" && to == "node" && *rule.IpProtocol == "tcp" && *rule.FromPort <= port && port <= *rule.ToPort
					}
					got = append(got, fmt.Sprintf("%s > %s %s %d:%d", source, to, *rule.IpProtocol, sdk.ToInt32(rule.FromPort), sdk.ToInt32(rule.ToPort)))
				}
			}
		}
	}
	same(t, "ports that are open between nodes", open, "map[4244:true 9100:true]")
	want := append([]string{
		"control-plane > control-plane tcp 2379:2380", "api > control-plane tcp 6443:6443", "node > control-plane tcp 6443:6443",
		"node > api tcp 6443:6443", "node > node tcp 23:2378", "node > node tcp 2382:65535", "node > node udp 1:65535", "node > node icmp 8:-1",
	}, extra...)
	slices.Sort(got)
	slices.Sort(want)
	same(t, "ingress", strings.Join(got, "\n"), strings.Join(want, "\n"))
}

// bootConfig is the agent's configuration, read from a launch template as a node would.
func (r result) bootConfig(t *testing.T, template string) node.Config {
	script := string(must(base64.StdEncoding.DecodeString(r.one("aws_launch_template.this", template).text("user_data"))))
	syntax := exec.Command("bash", "-n")
	syntax.Stdin = strings.NewReader(script)
	if output, err := syntax.CombinedOutput(); err != nil || len(script) > 16<<10 {
		t.Errorf("the user data has %d bytes: %v %s", len(script), err, output)
	}
	if !regexp.MustCompile(`sha256sum --check <<<"[0-9a-f]{64} `).MatchString(script) {
		t.Errorf("the agent is not pinned:\n%s", script)
	}
	var sources []byte
	if match := regexp.MustCompile(`< <\(base64 -d <<<'(.*)'\)`).FindStringSubmatch(script); match != nil {
		sources = must(base64.StdEncoding.DecodeString(match[1]))
	}
	same(t, "the agent comes from the bucket first", strings.HasPrefix(string(sources), "s3://"+r.one("aws_s3_bucket.this", "join").text("id")+"/"), true)
	encoded := regexp.MustCompile(`<<<'(.*)' >` + node.DefaultConfig).FindStringSubmatch(script)[1]
	return must(node.ParseConfig(must(base64.StdEncoding.DecodeString(encoded))))
}

func (r result) checkTemplate(t *testing.T, name, role string, groups ...string) {
	template := r.one("aws_launch_template.this", name)
	metadata := template.block("metadata_options")
	same(t, "metadata", []any{metadata["http_tokens"], metadata["http_put_response_hop_limit"]}, "[required 1]")
	same(t, "disk encryption", template.block("block_device_mappings").block("ebs")["encrypted"], true)
	same(t, "role", template.block("iam_instance_profile")["arn"], r.one("aws_iam_instance_profile.this", role)["arn"])
	same(t, "stop protection", template["disable_api_stop"], role == "control-plane")
	same(t, "SSH key", template["key_name"], r.one("aws_key_pair.this")["key_name"])
	same(t, "number of security groups", len(template["vpc_security_group_ids"].([]any)), len(groups))
	for _, group := range groups {
		same(t, name+" is in "+group, slices.Contains(template["vpc_security_group_ids"].([]any), r.one("aws_security_group.this", group)["id"]), true)
	}
	config := r.bootConfig(t, name)
	same(t, "the agent's settings", []string{config.Cluster, config.Role, config.Endpoint, config.JoinBucket},
		[]any{r.name, role, r.one("aws_route53_record.api", "internal")["name"], r.one("aws_s3_bucket.this", "join")["id"]})
	same(t, "the kubelet's pin", config.Programs["kubelet"], fleet.Download{URL: r.mirror + "/kubelet", SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte("/kubelet")))})
	if plane := config.ControlPlane; plane != nil {
		same(t, "the control plane's settings", []any{plane.Bucket, plane.ZoneID, config.Programs["helm"].Unpack},
			[]any{r.one("aws_s3_bucket.this", "control")["id"], r.one("aws_route53_zone.internal")["zone_id"], true})
	}
}

func groupTags(group attributes) map[string]any {
	tags := map[string]any{}
	for _, tag := range group["tag"].([]any) {
		tags[attributes(tag.(map[string]any)).text("key")] = tag.(map[string]any)["value"]
	}
	return tags
}

func (r result) checkGroups(t *testing.T) {
	plane := r.one("aws_autoscaling_group.control_plane")
	same(t, "the control plane's health check", plane["health_check_type"], "EC2")
	same(t, "its spread over the zones", plane["availability_zone_distribution"], []object{{"capacity_distribution_strategy": "balanced-only"}})
	same(t, "the autoscaler's tag on the control plane", groupTags(plane)["k8s.io/cluster-autoscaler/enabled"], nil)
	for _, zone := range zones {
		subnet, workers := r.one("aws_subnet.private", zone)["id"], r.one("aws_autoscaling_group.workers", "general."+zone)
		same(t, "control planes in "+zone, slices.Contains(plane["vpc_zone_identifier"].([]any), subnet), true)
		same(t, "workers in "+zone, []any{workers["vpc_zone_identifier"], workers["min_size"], workers["max_size"]}, []any{[]any{subnet}, 1, 3})
		tags := groupTags(workers)
		same(t, "the autoscaler's tags", []any{tags["k8s.io/cluster-autoscaler/enabled"], tags["k8s.io/cluster-autoscaler/"+r.name]}, "[true owned]")
	}
	// The commands and the agents must find this cluster's machines, and not its neighbour's.
	machines := fleet.NewMachines(r.cloud, r.name)
	group := must(machines.Groups(t.Context()))[0]
	for _, group := range must(machines.Groups(t.Context())) {
		same(t, "minutes for a drain in "+group.Name, group.DrainMinutes, map[bool]int{false: 15, true: 40}[r.name == "full"])
	}
	same(t, "the first group", []any{group.Name, group.Bucket, group.Kubernetes}, []any{plane["name"], r.one("aws_s3_bucket.this", "control")["id"], "1.34.3"})
	template := r.one("aws_launch_template.this", "control.plane")
	instances := must(machines.Instances(t.Context(), fleet.ControlPlane))
	same(t, "control planes", len(instances), plane["desired_capacity"])
	for _, instance := range instances {
		same(t, "an instance", []string{instance.Group, instance.Revision}, []string{group.Name, template.text("id") + ".1"})
	}
	same(t, "the group's revision", group.Revision, fmt.Sprint(template["id"], ".", template["latest_version"]))
}

// words is one string or a list of them.
type words []string

func (w *words) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = []byte("[" + string(data) + "]")
	}
	return json.Unmarshal(data, (*[]string)(w))
}

func (w words) match(text string) bool {
	return slices.ContainsFunc(w, func(pattern string) bool {
		return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(text)
	})
}

type statement struct {
	Sid, Effect      string
	Action, Resource words
	Condition        map[string]map[string]words
}

func statements(resource attributes) []statement {
	var policy struct{ Statement []statement }
	check(json.Unmarshal([]byte(resource.text("policy")), &policy))
	return policy.Statement
}

func (r result) checkBuckets(t *testing.T) {
	for _, name := range []string{"control", "join"} {
		block := r.one("aws_s3_bucket_public_access_block.this", name)
		same(t, name+" is private", []any{block["block_public_acls"], block["block_public_policy"], block["ignore_public_acls"], block["restrict_public_buckets"]}, "[true true true true]")
		same(t, name+" is encrypted", r.one("aws_s3_bucket_server_side_encryption_configuration.this", name).block("rule").block("apply_server_side_encryption_by_default")["sse_algorithm"], "AES256")
	}
	same(t, "who may read the keys", r.readers("control", fleet.PKIKey), []any{r.one("aws_iam_role.this", "control-plane")["arn"]})
	same(t, "who may read the token", r.readers("join", fleet.JoinKey), []any{r.one("aws_iam_role.this", "worker")["arn"]})
}

// readers are those whom a bucket's policy does not refuse.
func (r result) readers(bucket, key string) words {
	arn := r.one("aws_s3_bucket.this", bucket).text("arn") + "/" + key
	for _, s := range statements(r.one("aws_s3_bucket_policy.this", bucket)) {
		if except := s.Condition["ArnNotEquals"]["aws:PrincipalArn"]; s.Effect == "Deny" && except != nil &&
			s.Action.match("s3:GetObject") && s.Action.match("s3:GetObjectVersion") && s.Resource.match(arn) {
			return except
		}
	}
	return words{"everybody"}
}

func (r result) checkRoles(t *testing.T) {
	const groupARN = "arn:aws:autoscaling:us-east-1:123456789012:autoScalingGroup:0:autoScalingGroupName/a"
	toARN := strings.NewReplacer(" control", " "+r.one("aws_s3_bucket.this", "control").text("arn"),
		" issuer", " "+r.one("aws_s3_bucket.issuer").text("arn"),
		"Hook *", "Hook "+groupARN, "Action *", "Action "+groupARN,
		" join", " "+r.one("aws_s3_bucket.this", "join").text("arn"), " zone", " "+r.one("aws_route53_zone.internal").text("arn"))
	allows := func(role, call string) bool {
		return r.allows(t, role, toARN.Replace(call))
	}
	for role, calls := range agentCalls {
		for _, call := range slices.Concat(calls, []string{"s3:GetObject join/agent/x", "ecr:GetAuthorizationToken *", "ecr:BatchGetImage *"}) {
			same(t, role+" may "+call, allows(role, call), true)
		}
		for _, call := range []string{"s3:PutObject join/agent/x", "s3:DeleteObject control/pki/x", "s3:DeleteObject control/cluster.json",
			"s3:PutObject control/requests/x", "s3:GetObject arn:aws:s3:::other/x", "ec2:TerminateInstances *", "iam:PassRole *", "ssm:GetParameter *"} {
			same(t, role+" may "+call, allows(role, call), false)
		}
	}
	for _, call := range agentCalls["control-plane"] {
		same(t, "worker may "+call, allows("worker", call), slices.Contains(agentCalls["worker"], call))
	}
	for role := range agentCalls {
		r.checkScoped(t, role)
	}
}

func (r result) allows(t *testing.T, role, call string) bool {
	action, resource, _ := strings.Cut(call, " ")
	return slices.ContainsFunc(r.roleStatements(t, role), func(s statement) bool {
		return s.Effect == "Allow" && s.Action.match(action) && s.Resource.match(resource)
	})
}

func (r result) checkSessions(t *testing.T) {
	for role := range agentCalls {
		for _, action := range []string{"ssm:UpdateInstanceInformation", "ssmmessages:CreateControlChannel", "ssmmessages:OpenControlChannel",
			"ssmmessages:CreateDataChannel", "ssmmessages:OpenDataChannel"} {
			same(t, role+" may "+action, r.allows(t, role, action+" *"), true)
		}
	}
}

// checkVolumes lists what the EBS driver calls to change something, by the sort of resource that IAM checks.
func (r result) checkVolumes(t *testing.T) {
	for resource, actions := range map[string]string{
		"arn:aws:ec2:us-east-1:123456789012:volume/vol-1": "AttachVolume CopyVolumes CreateSnapshot CreateTags CreateVolume DeleteTags DeleteVolume DetachVolume ModifyVolume",
		"arn:aws:ec2:us-east-1::snapshot/snap-1":          "CreateSnapshot CreateTags CreateVolume DeleteSnapshot EnableFastSnapshotRestores LockSnapshot",
	} {
		for action := range strings.FieldsSeq(actions) {
			same(t, "the EBS driver may "+action+" "+resource, r.allows(t, "control-plane", "ec2:"+action+" "+resource), true)
		}
	}
}

// roleStatements are those of a role's policies, each of which must have a size that IAM takes.
func (r result) roleStatements(t *testing.T, role string) (all []statement) {
	add := func(policy attributes, limit int) {
		// A cluster's name may be 40 characters long.
		if size := len(strings.ReplaceAll(policy.text("policy"), r.name, strings.Repeat("n", 40))); size > limit {
			t.Errorf("a policy of %s can have %d bytes, more than IAM takes", role, size)
		}
		all = append(all, statements(policy)...)
	}
	add(r.one("aws_iam_role_policy.this", role), 10240)
	for _, name := range []string{"cloud-controller", "ebs"} {
		if r.resources[`aws_iam_role_policy_attachment.addon["`+name+`"]`]["role"] == r.one("aws_iam_role.this", role)["name"] {
			add(r.one("aws_iam_policy.addon", name), 6144)
		}
	}
	return all
}

// checkScoped makes sure that whatever can change something is tied to this cluster.
func (r result) checkScoped(t *testing.T, role string) {
	reads := words{"autoscaling:Describe*", "ssm:UpdateInstanceInformation", "ssmmessages:*", "ec2:Describe*", "elasticloadbalancing:Describe*", "ecr:Get*", "ecr:BatchGetImage", "ecr:BatchCheckLayerAvailability"}
	ties := words{"aws:*Tag/kubernetes.io/cluster/" + r.name, "*:CreateAction", "iam:AWSServiceName"}
	named := words{"arn:aws:s3:::" + r.name + "-*", r.one("aws_route53_zone.internal").text("arn"), "*:vpc/" + r.one("aws_subnet.private", zones[0]).text("vpc_id")}
	for _, s := range r.roleStatements(t, role) {
		tied := !slices.ContainsFunc(s.Resource, func(arn string) bool { return !named.match(arn) })
		for key := range s.Condition["StringEquals"] {
			tied = tied || ties.match(key)
		}
		for _, action := range s.Action {
			if strings.Contains(action, "*") || !reads.match(action) && !tied {
				t.Errorf("%s may %s beyond its cluster: %+v", role, action, s)
			}
		}
	}
}

func (r result) checkOptions(t *testing.T, vpc, parent string) {
	extra := []string{"203.0.113.0/24 > api tcp 6443:6443", "198.51.100.7/32 > bastion tcp 22:22", "bastion > node tcp 22:22", "bastion > api tcp 6443:6443",
		r.one("aws_eip.bastion").text("public_ip") + "/32 > api tcp 6443:6443"}
	for _, zone := range zones {
		extra = append(extra, r.one("aws_eip.nat", zone).text("public_ip")+"/32 > api tcp 6443:6443")
		same(t, "the VPC", r.one("aws_subnet.private", zone)["vpc_id"], vpc)
	}
	r.checkIngress(t, extra)
	same(t, "an internal API", r.one("aws_lb.api")["internal"], false)
	delegation := r.one("aws_route53_record.delegation", parent)
	same(t, "delegation", []any{delegation["zone_id"], delegation["records"]}, []any{parent, r.one("aws_route53_zone.public")["name_servers"]})
	same(t, "the bastion's name", r.one("aws_route53_record.bastion")["records"], []any{r.one("aws_eip.bastion")["public_ip"]})
	same(t, "the API's name for people", r.bootConfig(t, "control.plane").ControlPlane.Names[0], "api.full.example.com")
	same(t, "snapshot readers", r.readers("control", "snapshots/x").match("arn:aws:iam::123456789012:role/admin"), true)

	template, config := r.one("aws_launch_template.this", "batch"), r.bootConfig(t, "batch")
	same(t, "the batch template", []any{template["instance_type"], template.block("block_device_mappings").block("ebs")["volume_size"],
		template.block("instance_market_options")["market_type"]}, "[c7i.2xlarge 200 spot]")
	same(t, "the batch nodes", []any{config.Labels, config.Taints, config.Kubelet},
		"[map[example.com/workload:batch] [{workload batch NoSchedule}] map[maxPods:60 providerID:'$(reboot) ${x}]]")
	tags := groupTags(r.one("aws_autoscaling_group.workers", "batch.us-east-1b"))
	same(t, "the batch group's tags", []any{tags["k8s.io/cluster-autoscaler/node-template/label/example.com/workload"],
		tags["k8s.io/cluster-autoscaler/node-template/taint/workload"]}, "[batch batch:NoSchedule]")
	same(t, "a batch group in another zone", r.resources[`aws_autoscaling_group.workers["batch.us-east-1a"]`] != nil, false)

	list := r.settings(t)
	same(t, "add-ons", []any{len(list.Addons), list.Addons[0].Chart.URL, list.Addons[0].Values[1], list.Addons[1].Name},
		[]any{2, r.mirror + "/cilium", "map[debug:map[enabled:true]]", "aws-cloud-controller-manager"})
	same(t, "snapshot recipients", list.SnapshotRecipients, []string{ownKey().Recipient().String()})

	plane := r.bootConfig(t, "control.plane").ControlPlane
	same(t, "the API server's settings", []any{plane.ClusterDomain, plane.UseIssuer, plane.OIDC.ClientID, *plane.Audit, plane.Flags},
		"[full.internal true kubectl {true 0 [map[level:Request verbs:[delete]] map[level:None]]} map[event-ttl:2h]]")
	r.checkMixed(t)
	r.checkIdentities(t)
}

func (r result) settings(t *testing.T) (settings fleet.Settings) {
	must(fleet.NewStore(r.cloud, r.one("aws_s3_bucket.this", "control").text("id")).Get(t.Context(), fleet.SettingsKey, &settings))
	return settings
}

func (r result) checkHostPort(t *testing.T) {
	cilium := r.settings(t).Addons[0].Values[0]
	same(t, "Cilium serves hostPort", []any{cilium["kubeProxyReplacement"], cilium["k8sServiceHost"]}, []any{true, r.one("aws_route53_record.api", "internal")["name"]})
}

func (r result) checkControllerImage(t *testing.T) {
	same(t, "the cloud controller's tag", r.settings(t).Addons[1].Values[0]["image"].(object)["tag"], "v1.34.3")
}

func (r result) checkSettings(t *testing.T) {
	settings := r.settings(t)
	same(t, "the buckets", []string{settings.JoinBucket, settings.IssuerBucket}, []any{r.one("aws_s3_bucket.this", "join")["id"], r.one("aws_s3_bucket.issuer")["id"]})
	for name, program := range r.bootConfig(t, "control.plane").Programs {
		program.Unpack = false
		same(t, name+" is copied to the bucket", slices.Contains(settings.Downloads, program), true)
	}
	same(t, "the issuer's bucket is private", r.one("aws_s3_bucket_public_access_block.issuer")["block_public_policy"], len(settings.ServiceAccounts) == 0)
}

func (r result) checkMixed(t *testing.T) {
	group := r.one("aws_autoscaling_group.workers", "mixed.us-east-1a")
	policy := group.block("mixed_instances_policy")
	var types []any
	for _, override := range policy.block("launch_template")["override"].([]any) {
		types = append(types, override.(object)["instance_type"])
	}
	shares := policy.block("instances_distribution")
	same(t, "the mix", []any{types, shares["on_demand_base_capacity"], shares["on_demand_percentage_above_base_capacity"], group["capacity_rebalance"]}, "[[m7i.large m6a.large] 1 25 true]")
	// Auto Scaling refuses a mix whose template asks for spot.
	same(t, "its template's market", r.one("aws_launch_template.this", "mixed")["instance_market_options"], "[]")
}

func (r result) checkIdentities(t *testing.T) {
	settings := r.settings(t)
	host := strings.TrimPrefix(settings.Issuer, "https://")
	web, autoscaler := r.one("aws_iam_role.service_account", "shop/web"), r.one("aws_iam_role.service_account", "kube-system/cluster-autoscaler")
	same(t, "the roles", settings.ServiceAccounts, fmt.Sprintf("[{kube-system cluster-autoscaler %s} {shop own %s} {shop web %s}]", autoscaler["arn"], webRole, web["arn"]))
	same(t, "who may assume one", statements(attributes{"policy": web["assume_role_policy"]})[0].Condition["StringEquals"],
		map[string]words{host + ":sub": {"system:serviceaccount:shop:web"}, host + ":aud": {"sts.amazonaws.com"}})
	same(t, "what it may do", statements(r.one("aws_iam_role_policy.service_account", "shop/web")), "[{ Allow [s3:GetObject] [arn:aws:s3:::images/*] map[]}]")
	same(t, "the provider", r.one("aws_iam_openid_connect_provider.this")["url"], host)

	var discovery bytes.Buffer
	must(fleet.NewStore(r.cloud, settings.IssuerBucket).Download(t.Context(), ".well-known/openid-configuration", &discovery))
	same(t, "the discovery names the agent's keys", strings.Contains(discovery.String(), `"jwks_uri":"`+settings.Issuer+"/"+fleet.KeysKey+`"`), true)
	same(t, "public objects", len(statements(r.one("aws_s3_bucket_policy.issuer"))[0].Resource), 2)

	for _, s := range statements(r.one("aws_iam_role_policy.service_account", "kube-system/cluster-autoscaler")) {
		same(t, "the autoscaler resizes only this cluster's pools", s.Condition["StringEquals"]["aws:ResourceTag/k8s.io/cluster-autoscaler/full"].match("owned"),
			s.Action.match("autoscaling:SetDesiredCapacity"))
	}
}
