//go:build e2e

package operator

import (
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/testenv"
)

func TestTheSmallestStack(t *testing.T) {
	w := newWorld(t)
	example, err := os.ReadFile(filepath.Join(testenv.Root(), "examples", "operator", "hello.yaml"))
	must(t, err)
	w.apply(string(example))
	stack := w.stackIs("hello", v1alpha1.ReasonApplied)
	if got := w.secret("hello"); !meta.IsStatusConditionTrue(stack.Status.Conditions, v1alpha1.ConditionReady) || got["greeting"] != "hello" {
		t.Fatalf("outputs %v, conditions %v", got, stack.Status.Conditions)
	}
	equal(t, "Jobs", w.jobs(), "hello-1-plan")
	w.gone("hello-1-plan", &rbacv1.Role{})

	// Orphaning leaves the state, and nothing else.
	must(t, w.api.Delete(t.Context(), stack))
	w.gone("hello", stack)
	w.until("only the state to be left", func() bool {
		var secrets corev1.SecretList
		must(t, w.api.List(t.Context(), &secrets, client.InNamespace(w.namespace)))
		return len(secrets.Items) == 1 && secrets.Items[0].Name == "tfstate-default-hello-yuba" && len(w.pods(w.namespace, nil)) == 0
	})
}

func TestManualApproval(t *testing.T) {
	w := newWorld(t)
	password := func(version string) {
		w.apply(`{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: ` + planted + version + `}}`)
	}
	password("-one")
	w.apply(`
apiVersion: yuba.dev/v1alpha1
kind: Stack
metadata: {name: db}
spec:
  source:
    inline:
      main.tf: |
        variable "password" {}
        resource "terraform_data" "db" {
          input = var.password
          provisioner "local-exec" { command = "echo connecting with ${var.password}; test -s made-at-plan" }
        }
        locals { ballast = file("made-at-plan") }
        resource "terraform_data" "large" {
          triggers_replace = sha256(local.ballast)
        }
        output "url" { value = "db://admin:${var.password}@db" }
        output "name" { value = "main" }
  variables:
    - {name: password, valueFrom: {secretKeyRef: {name: db, key: password}}}
  outputs: {secretName: out, toStatus: true}
  scripts:
    - name: ballast
      when: BeforePlan
      # A comment in the code is part of the plan file, and this one does not compress.
      inline: |
        echo data >made-at-plan
        head -c 1500000 /dev/urandom | base64 | sed 's/^/# /' >ballast.tf
`)
	first := w.runIs("db-1", v1alpha1.PhaseAwaitingApproval)
	if !w.exists("db-1-plan-1", &corev1.ConfigMap{}) {
		t.Fatal("the plan fits in one part, so this does not test a large one")
	}
	w.until("no pod to wait for a person", func() bool { return w.pods(w.namespace, nil)[0].Status.Phase == corev1.PodSucceeded })
	w.checkNoLeak()

	password("-two")
	w.runIs("db-1", v1alpha1.PhaseSuperseded)
	second := w.runIs("db-2", v1alpha1.PhaseAwaitingApproval)
	stale := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"approvedDigest": %q}}`, first.Status.Plan.Digest))
	contains(t, fmt.Sprint(w.api.Patch(t.Context(), first, stale)), "not awaiting approval")
	contains(t, fmt.Sprint(w.api.Patch(t.Context(), second, stale)), "not the digest of this Run's plan")
	contains(t, w.approve("db-1").Stderr, "is stale")
	contains(t, w.approve("db-2", "--digest", first.Status.Plan.Digest).Stderr, "Review it again")
	equal(t, "resources before approval", w.resourcesOf("db"))

	shown := w.approve("db-2")
	contains(t, shown.Stdout+shown.Stderr, "terraform_data.db will be created", "2 to add", second.Status.Plan.Digest, "Approved Run db-2")
	w.runIs("db-2", v1alpha1.PhaseSucceeded)
	stack := w.stackIs("db", v1alpha1.ReasonApplied)
	contains(t, w.secret("out")["url"], planted+"-two")
	contains(t, w.logs(w.namespace, 1000), "output suppressed due to sensitive value")
	equal(t, "outputs in the status", slices.Collect(maps.Keys(stack.Status.Outputs)), "name")
	equal(t, "Jobs", w.jobs(), "db-1-plan", "db-2-apply", "db-2-plan")
	w.gone("db-2-plan-0", &corev1.ConfigMap{})
}

func TestScriptsAndDestroyWithoutInputs(t *testing.T) {
	w := newWorld(t)
	var scripts strings.Builder
	for _, when := range []string{"BeforeInit", "AfterInit", "BeforePlan", "AfterPlan", "BeforeApply", "AfterApply", "BeforeDestroy", "AfterDestroy"} {
		fmt.Fprintf(&scripts, "\n    - {name: %s, when: %s, configMapKeyRef: {name: scripts, key: mark}}", strings.ToLower(when), when)
	}
	inputs := `
{apiVersion: v1, kind: Secret, metadata: {name: cloud}, stringData: {TOKEN: ` + planted + `-cloud, word: ` + planted + `-word}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: scripts}, data: {mark: "echo $TOKEN\r\ncurl -sf SERVER/mark/$YUBA_HOOK\r\n"}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: code}
data:
  main.tf: |
    variable "word" {}
    variable "sizes" { type = list(number) }
    variable "exported" {}
    resource "terraform_data" "a" {
      input = var.word
      provisioner "local-exec" {
        when    = destroy
        command = "test $${#TOKEN} = 20 && curl -sf SERVER/mark/destroyed"
      }
    }
    output "seen" { value = "${trimspace(file("shell"))} ${length(var.exported)} ${var.sizes[1]}" }
`
	w.serveText("/sizes", "sizes = [1, 7]\n")
	w.apply(inputs + `
---
apiVersion: yuba.dev/v1alpha1
kind: Stack
metadata: {name: app}
spec:
  source: {configMap: {name: code}}
  approval: Auto
  deletionPolicy: Destroy
  variablesFrom: [{secretRef: {name: cloud}}]
  downloads: [{url: "SERVER/sizes", path: sizes.tfvars, varFile: true}]
  outputs: {toStatus: true}
  podTemplate:
    envFrom: [{secretRef: {name: cloud}}]
    sidecars: [{name: helper, image: "` + busybox() + `", command: [sh, -c, "trap exit TERM; echo sidecar is up; sleep 9999 & wait"]}]
  scripts:` + scripts.String() + `
    - name: own-image
      when: BeforePlan
      image: ` + busybox() + `
      inline: |
        echo "own image has $TOKEN"
        busybox echo busybox >shell
        echo TF_VAR_exported=from-a-script >>$YUBA_ENV
`)
	w.runIs("app-1", v1alpha1.PhaseSucceeded)
	stack := w.stackIs("app", v1alpha1.ReasonApplied)
	contains(t, string(stack.Status.Outputs["seen"].Raw), "busybox 13 7")
	contains(t, w.logs(w.namespace, 1000), "own image has (sensitive value)", "sidecar is up")
	equal(t, "scripts", w.marks(), "BeforeInit", "AfterInit", "BeforePlan", "AfterPlan", "BeforeApply", "AfterApply")
	w.checkNoLeak()

	w.shell.Run("kubectl", "delete", "--namespace", w.namespace, "secret/cloud", "configmap/scripts", "configmap/code")
	w.stackIs("app", v1alpha1.ReasonInputMissing)
	// As Argo CD deletes.
	must(t, w.api.Delete(t.Context(), stack, client.PropagationPolicy("Foreground")))
	w.gone("app", stack)
	equal(t, "scripts", w.marks()[6:], "BeforeInit", "AfterInit", "BeforePlan", "AfterPlan", "BeforeDestroy", "destroyed", "AfterDestroy")
	w.gone("tfstate-default-app-yuba", &corev1.Secret{})
	w.gone("app-2-plan-kept-0", &corev1.Secret{})
	w.gone("app-2", &v1alpha1.Run{})
}

// The local provider's file goes with the pod that wrote it, which the next refresh finds.
func TestDrift(t *testing.T) {
	w := newWorld(t)
	w.serveProvider(t, "local")
	w.apply(fmt.Sprintf(`
apiVersion: v1
kind: ConfigMap
metadata: {name: mirror}
data:
  ca.pem: %q
  tofurc: |
    provider_installation {
      network_mirror { url = "%s/providers/" }
    }
---
apiVersion: yuba.dev/v1alpha1
kind: Stack
metadata: {name: file}
spec:
  source:
    inline:
      main.tf: |
        resource "local_file" "note" {
          filename = "/tmp/note"
          content  = "hello"
        }
  approval: NonDestructive
  podTemplate:
    env: [{name: TF_CLI_CONFIG_FILE, value: /mirror/tofurc}, {name: SSL_CERT_FILE, value: /mirror/ca.pem}]
    volumes: [{name: mirror, configMap: {name: mirror}}]
    volumeMounts: [{name: mirror, mountPath: /mirror}]
`, w.authority, w.secureURL))
	w.runIs("file-1", v1alpha1.PhaseSucceeded)
	w.patchStack("file", `{"spec": {"driftInterval": "1s", "approval": "Manual"}}`)
	check := w.runIs("file-2", v1alpha1.PhaseAwaitingApproval)
	stack := w.stackIs("file", v1alpha1.ReasonAwaitingApproval)
	if check.Spec.Trigger != v1alpha1.TriggerDrift || check.Status.Plan.Changes[0].Address != "local_file.note" || !meta.IsStatusConditionTrue(stack.Status.Conditions, v1alpha1.ConditionDrifted) {
		t.Fatalf("Run %+v, conditions %v", check, stack.Status.Conditions)
	}
	w.patchStack("file", `{"spec": {"driftInterval": "1h"}}`)
	contains(t, w.approve("file").Stdout, "Approved")
	w.runIs("file-2", v1alpha1.PhaseSucceeded)
	contains(t, reasonOf(w.stackIs("file", v1alpha1.ReasonApplied).Status.Conditions, v1alpha1.ConditionDrifted), v1alpha1.ReasonDriftCorrected)
}

func TestModuleAndGitOverSSHThroughAJumpHost(t *testing.T) {
	w := newWorld(t)
	repo := w.newRepository()
	commit := repo.commit(`-- network/main.tf --
module "shared" { source = "../shared" }
output "zones" { value = module.shared.zones }
-- shared/main.tf --
output "zones" { value = ["a", "b"] }
-- app/main.tf --
variable "zones" { type = list(string) }
module "shared" { source = "../shared" }
output "zone" { value = "${var.zones[1]}${module.shared.zones[0]}" }
`)
	// The git server listens on loopback, where no pod reaches it but through the jump host.
	hidden, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer hidden.Close()
	jump := listen(t)
	gitUser, gitKey := w.newKey()
	jumpUser, jumpKey := w.newKey()
	known := w.serveSSH(hidden, gitUser, repo.uploadPack) + w.serveSSH(jump, jumpUser, forwardTo(hidden.Addr().String()))
	keys := func(known string) {
		w.apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: ssh}, stringData: {git: %q, jump: %q, known: %q}}`,
			strings.TrimSpace(strings.ReplaceAll(gitKey, "\n", "\r\n")), jumpKey, known))
	}
	keys("# no hosts")
	w.apply(fmt.Sprintf(`
apiVersion: yuba.dev/v1alpha1
kind: Stack
metadata: {name: network}
spec:
  source: {git: {url: "ssh://git@%[1]s/repo", ref: main, path: network}}
  approval: Auto
  gitCredentials: %[2]s
---
apiVersion: yuba.dev/v1alpha1
kind: Stack
metadata: {name: app}
spec:
  source: {module: {address: "git::ssh://git@%[1]s/repo//app?ref=main"}}
  approval: Auto
  gitCredentials: %[2]s
  variables: [{name: zones, valueFrom: {stackOutput: {name: network, output: zones}}}]
  outputs: {secretName: app}
  podTemplate: {tofuVersion: 1.11.5}
`, hidden.Addr(), fmt.Sprintf(`[{host: 127.0.0.1, ssh: {privateKey: {name: ssh, key: git}, knownHosts: {name: ssh, key: known},
      jumpHost: {host: %q, port: %d, user: jumper, privateKey: {name: ssh, key: jump}}}}]`, hostAddress(), jump.Addr().(*net.TCPAddr).Port)))
	contains(t, fmt.Sprint(w.stackIs("network", v1alpha1.ReasonSourceUnavailable).Status.Conditions), "Host key verification failed")
	keys(known)
	contains(t, w.runIs("network-1", v1alpha1.PhaseSucceeded).Spec.Revision, commit)
	w.runIs("app-1", v1alpha1.PhaseSucceeded)
	w.stackIs("app", v1alpha1.ReasonApplied)
	contains(t, w.secret("app")["zone"], "ba")
}

// The Stack's own script tries each request with the pod's token, in the test's own cluster. Only the runner reaches the state.
func TestARunnersRights(t *testing.T) {
	w := newWorld(t)
	w.apply(`
{apiVersion: v1, kind: Secret, metadata: {name: other}, stringData: {key: value}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: mighty}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: mighty}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: yuba-editor}
subjects: [{kind: ServiceAccount, name: mighty}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: probe}
data:
  probe: |
    account=/var/run/secrets/kubernetes.io/serviceaccount
    ask() {
      curl -s -o /tmp/answer -w "$YUBA_STACK $1: %{http_code} " --cacert $account/ca.crt -H "Authorization: Bearer $(cat $account/token)" \
        -X $2 -H "Content-Type: application/${4:-json}" ${5:+-d "$5"} https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT/$3
      grep -o 'a runner may not' /tmp/answer || echo
    }
    core=api/v1/namespaces/$YUBA_NAMESPACE yuba=apis/yuba.dev/v1alpha1/namespaces/$YUBA_NAMESPACE
    ask "own state" GET $core/secrets/tfstate-default-$YUBA_STACK-yuba
    ask "other secret" GET $core/secrets/other
    ask "list secrets" GET $core/secrets
    ask "create secret" POST $core/secrets json '{"metadata": {"name": "new"}}'
    ask "change run" PATCH $yuba/runs/$YUBA_RUN merge-patch+json '{"metadata": {"labels": {"a": "b"}}}'
    ask "change stack" PATCH $yuba/stacks/$YUBA_STACK merge-patch+json '{"spec": {"approval": "Auto"}}'
    exit 1
`)
	for name, template := range map[string]string{"plain": "{}", "mighty": "{serviceAccountName: mighty}"} {
		w.apply(`{apiVersion: yuba.dev/v1alpha1, kind: Stack, metadata: {name: ` + name + `}, spec: {source: {inline: {main.tf: ""}}, history: {failed: 20}, podTemplate: ` + template + `,
  scripts: [{name: probe, when: BeforeInit, configMapKeyRef: {name: probe, key: probe}}]}}`)
	}
	contains(t, fmt.Sprint(w.runIs("plain-1", v1alpha1.PhaseFailed).Status.Conditions), "script probe (BeforeInit)", "own state: 403",
		"other secret: 403", "list secrets: 403", "create secret: 403", "change run: 403", "change stack: 403")
	contains(t, fmt.Sprint(w.runIs("mighty-1", v1alpha1.PhaseFailed).Status.Conditions), "change run: 403 a runner may not", "change stack: 403 a runner may not")
}
