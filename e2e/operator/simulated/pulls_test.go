//go:build e2e

package simulated

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/forge"
	"github.com/yuba/yuba/internal/forge/forgetest"
	"github.com/yuba/yuba/internal/runner/protocol"
	"github.com/yuba/yuba/internal/testenv"
)

// onGitHub is a Project that polls once an hour, as a GitHub App.
type onGitHub struct {
	*cluster
	site  *forgetest.StandIn
	hooks string
}

func (g onGitHub) get(name string, into client.Object) {
	g.Helper()
	must(g, g.api.Get(g.Context(), client.ObjectKey{Namespace: "default", Name: name}, into))
}

func (g onGitHub) configure(pullRequests string) {
	project := &v1alpha1.Project{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "prod"}}
	must(g, g.api.Patch(g.Context(), project, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"pullRequests": `+pullRequests+`}}`))))
}

func (g onGitHub) conditionSays(text string) {
	g.Helper()
	g.until("the condition to say "+text, func() bool {
		g.site.Wait(time.Since(g.site.Now())) // The App signs by the real clock.
		var project v1alpha1.Project
		g.get("prod", &project)
		condition := meta.FindStatusCondition(project.Status.Conditions, v1alpha1.ConditionPullRequestsReady)
		return condition != nil && condition.ObservedGeneration == project.Generation && strings.Contains(condition.Message, text)
	})
}

func (g onGitHub) commentSays(text string) {
	g.Helper()
	g.until("the comment to say "+text, func() bool {
		notes := g.site.Notes(forgetest.AppLogin, 1)
		return len(notes) == 1 && strings.Contains(notes[0].Text, text)
	})
}

func (g onGitHub) hook(project, secret string, want int) {
	g.Helper()
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("{}"))
	request, err := http.NewRequest(http.MethodPost, "http://"+g.hooks+"/hooks/default/"+project, strings.NewReader("{}"))
	must(g, err)
	request.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	response, err := http.DefaultClient.Do(request)
	must(g, err)
	if response.Body.Close(); response.StatusCode != want {
		g.Fatalf("a webhook for %s with the secret %q got %s", project, secret, response.Status)
	}
}

func (g onGitHub) jobEnding(suffix string) (job *batchv1.Job) {
	g.Helper()
	g.until("a Job that ends in "+suffix, func() bool {
		var list batchv1.JobList
		must(g, g.api.List(g.Context(), &list))
		i := slices.IndexFunc(list.Items, func(job batchv1.Job) bool {
			return strings.HasSuffix(job.Name, suffix) && strings.Contains(job.Name, "-pr-") && job.Status.Succeeded == 0
		})
		if i >= 0 {
			job = &list.Items[i]
		}
		return i >= 0
	})
	return job
}

// isConfined checks what a Job's code is given, and returns its request.
func (g onGitHub) isConfined(job *batchv1.Job) (request protocol.Request) {
	g.Helper()
	var secret corev1.Secret
	var role rbacv1.Role
	g.get(job.Name+"-request", &secret)
	g.get(job.Name, &role)
	must(g, protocol.Decode(secret.Data[protocol.RequestKey], &request))
	request.Token = ""
	pod := job.Spec.Template
	fetch := pod.Spec.InitContainers[0]
	pod.Spec.InitContainers, pod.Spec.Volumes = pod.Spec.InitContainers[1:], nil
	given, _ := json.Marshal([]any{request, pod})
	if text := string(given); strings.Contains(text, "applier") || strings.Contains(text, "yuba-fetch") || !strings.Contains(text, "own-image") || fetch.Name != "yuba-fetch" {
		g.Errorf("Job %s has: %s", job.Name, given)
	}
	for _, rule := range role.Rules {
		own := slices.Equal(rule.ResourceNames, []string{protocol.ReportName(job.Name)}) || slices.Equal(rule.ResourceNames, []string{protocol.AccountName(job.Name)})
		if !own && (!slices.Equal(rule.Verbs, []string{"get"}) || len(rule.ResourceNames) == 0) {
			g.Errorf("Job %s may: %v", job.Name, rule)
		}
	}
	return request
}

func TestPullRequestsAreConfined(t *testing.T) {
	g := onGitHub{newCluster(t), forgetest.NewGitHub(t), net.JoinHostPort(testenv.FreeAddress(t))}
	location, _ := g.site.Access()
	testenv.Write(t, g.shell.Dir, fmt.Sprintf(`-- objects.yaml --
{apiVersion: v1, kind: Secret, metadata: {name: forge}, stringData: {key: %[1]q, hook: "shared\n", empty: ""}}
---
{apiVersion: v1, kind: Secret, metadata: {name: copy}, stringData: {KEY: %[1]q}}
---
{apiVersion: v1, kind: Secret, metadata: {name: applier}, stringData: {git: applier-token, TF_VAR_from_env: applier-value}}
---
{apiVersion: v1, kind: Secret, metadata: {name: tfstate-default-others}, stringData: {tfstate: state}}
---
apiVersion: yuba.dev/v1alpha1
kind: Project
metadata: {name: prod}
spec:
  source: {git: {url: "%s/acme/live.git", interval: 1h}}
  gitCredentials: [{host: 127.0.0.1, https: {token: {name: applier, key: git}}}]
  template:
    variables:
      - {name: plain, value: 1}
      - {name: hidden, valueFrom: {secretKeyRef: {name: applier, key: git}}}
      - {name: replaced, valueFrom: {secretKeyRef: {name: applier, key: git}}}
    podTemplate:
      image: own-image
      serviceAccountName: applier
      labels: {identity: applier}
      nodeSelector: {pool: applier}
      env: [{name: AWS_ROLE_ARN, value: applier}]
      envFrom: [{secretRef: {name: applier}}]
  pullRequests:
    forge: GitHub
    gitHubApp: {id: %s, privateKeySecretRef: {name: forge, key: missing}}
    variables: [{name: replaced, value: for-plans}]
`, forgetest.AppKey(), location.URL, forgetest.AppID))
	g.shell.Run("kubectl", "apply", "--filename", "objects.yaml")
	g.startController("--forge-webhook-address", g.hooks)
	g.conditionSays("Secret forge has no key missing")
	g.site.Wait(time.Since(g.site.Now()))
	g.configure(`{"gitHubApp": {"privateKeySecretRef": {"key": "key"}}}`)
	g.conditionSays("Open into main of acme/live: 0")

	g.hook("prod", "", http.StatusForbidden)
	g.configure(`{"webhookSecretRef": {"name": "forge", "key": "empty"}}`)
	g.conditionSays("Open into")
	g.hook("prod", "", http.StatusForbidden)
	g.configure(`{"webhookSecretRef": {"key": "hook"}}`)
	g.conditionSays("Open into")
	_, head := g.site.Open(forgetest.Author, false, "main")
	g.hook("prod", "wrong", http.StatusForbidden)
	g.hook("other", "shared", http.StatusForbidden)
	g.hook("prod", "shared", http.StatusAccepted)
	g.hook("prod", "shared", http.StatusAccepted)

	find := g.jobEnding("-find")
	g.isConfined(find)
	found := []protocol.FoundStack{
		{Path: "app", Affected: true, Linked: []string{"db", "greedy"}, Departures: []protocol.Departure{{Key: "a", From: "old"}, {Key: "b", From: "gone", SecretSuffix: "others"}}},
		{Path: "greedy", Affected: true, SecretSuffix: "others"},
		{Path: "db", Reads: []string{"greedy"}},
	}
	must(t, g.endJob(t.Context(), find, protocol.Report{Pod: "pod", Finished: true, Stacks: found}))
	plan := g.jobEnding("-plan")
	request := g.isConfined(plan)
	if variables := request.Inputs.Variables; len(variables) != 2 || string(variables["replaced"].JSON) != `"for-plans"` || !slices.Equal(request.Preview.Withheld, []string{"from_env", "hidden"}) {
		t.Errorf("it gets %v, and not %v", variables, request.Preview.Withheld)
	}
	if linked := request.Linked; linked.Writable || len(linked.Present) != 1 || len(linked.Former) != 1 || strings.Contains(fmt.Sprint(linked.All()), "others") {
		t.Errorf("its moves reach %+v", linked)
	}
	// The code of a Job may write its report, labels and all.
	g.shell.Run("kubectl", "label", "secret", protocol.ReportName(plan.Name), v1alpha1.LabelChange+"-")
	must(t, g.endJob(t.Context(), plan, protocol.Report{Pod: "pod", Finished: true, Plan: &v1alpha1.Plan{Digest: "sha256:0"}}))
	g.commentSays("tfstate-default-others holds a state that no Stack of this Project has")
	g.until("the status to fail", func() bool { return g.site.Status(head, "yuba/default/prod") == forge.Failure })

	g.until("the Job's rights to go", func() bool { return g.shell.Run("kubectl", "get", "--output", "name", "roles,leases") == "" })

	// A report that cannot be stored ends the Change.
	g.site.Say(forgetest.Author, 1, "/yuba plan "+head)
	g.hook("prod", "shared", http.StatusAccepted)
	must(t, g.endJob(t.Context(), g.jobEnding("-find"), protocol.Report{Pod: "pod", Finished: true, Stacks: []protocol.FoundStack{{Path: "app", Affected: true}}}))
	must(t, g.endJob(t.Context(), g.jobEnding("-plan"), protocol.Report{Pod: "pod", Finished: true, Plan: &v1alpha1.Plan{Kind: "@reviewer"}}))
	g.commentSays("does not fit a Change")

	g.configure(`{"podTemplate": {"envFrom": [{"secretRef": {"name": "copy"}}]}}`)
	g.commentSays("would hand the forge's token or key")
	g.configure(`{"podTemplate": {"envFrom": null, "serviceAccountName": "applier"}}`)
	g.commentSays("ServiceAccount applier applies this Project")

	g.configure("null")
	g.until("all that the pull request had to go", func() bool {
		left := g.shell.Run("kubectl", "get", "--output", "name", "changes,secrets,roles,serviceaccounts")
		return !strings.Contains(left, "-pr-") && !strings.Contains(left, "yuba-pulls")
	})
}
