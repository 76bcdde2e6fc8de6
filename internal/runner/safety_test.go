package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/engine"
	"github.com/yuba/yuba/internal/runner/protocol"
	"github.com/yuba/yuba/internal/testenv"
)

func TestExcludeBlocksHold(t *testing.T) {
	for _, c := range []struct {
		block            string
		destroy, refused bool
	}{
		{`actions = ["destroy"]`, true, true},
		{`actions = ["destroy"]`, false, false},
		{`actions = ["plan"]`, true, false},
		{`actions = ["apply"]`, false, false},
		{"actions = [\"apply\"]\nno_run = true", false, true},
	} {
		r := newRunner(t, protocol.Inputs{Files: code(remoteBackend)})
		r.request.Destroy, r.request.Inputs.Files["terragrunt.hcl"] = c.destroy, []byte("exclude {\nif = true\n"+c.block+"\n}\n")
		err := inOrder(t.Context(), r.checkout, r.fetchRest, r.configure)
		if (err != nil) != c.refused || err != nil && !strings.Contains(err.Error(), "an exclude block covers") {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

// lockedBackend has no state, and answers LOCK with lock until it gets any UNLOCK.
func lockedBackend(t *testing.T, lock string) (*v1alpha1.Backend, *atomic.Bool) {
	var broken atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodGet:
			w.WriteHeader(http.StatusNotFound)
		case r.Method == "UNLOCK":
			broken.Store(true)
		case !broken.Load():
			w.WriteHeader(http.StatusLocked)
			fmt.Fprint(w, lock)
		}
	}))
	t.Cleanup(server.Close)
	address := apiextensionsv1.JSON{Raw: []byte(strconv.Quote(server.URL))}
	return &v1alpha1.Backend{Type: "http", Config: map[string]apiextensionsv1.JSON{"address": address, "lock_address": address, "unlock_address": address}}, &broken
}

func TestTheBackendMustReachTheCopy(t *testing.T) {
	for pattern, refused := range map[string]bool{"*.md": false, "*_override.tf": true} {
		backend, _ := lockedBackend(t, "")
		r := newRunner(t, protocol.Inputs{Backend: backend, Variables: map[string]protocol.Variable{"a": {Text: "b"}}, Files: map[string][]byte{
			"terragrunt.hcl": fmt.Appendf(nil, "terraform {\nsource = \"./module\"\nexclude_from_copy = [%q]\n}\n", pattern),
			"module/main.tf": []byte(`variable "a" {}`),
		}})
		err := inOrder(t.Context(), r.checkout, r.fetchRest, r.initialise)
		if (err != nil) != refused || err != nil && !strings.Contains(err.Error(), backendFile+" carries") {
			t.Errorf("excluding %s: %v", pattern, err)
		}
	}
}

func TestOnlyALockWhoseHolderHasEndedIsBroken(t *testing.T) {
	host, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	heldBy := func(host string) string {
		return fmt.Sprintf(`{"ID": "1234", "Who": "me@%s", "Created": "2020-01-02T03:04:05.678Z"}`, host)
	}
	for name, c := range map[string]struct {
		lock, ended string
		broken      bool
	}{
		"an ended runner's":          {heldBy("a-1-plan-abcde"), "a-1-plan-abcde", true},
		"another runner's":           {heldBy("a-2-apply-abcde"), "a-1-plan-abcde", false},
		"given up by its id":         {heldBy("laptop"), "1234", true},
		"a host that may come again": {heldBy("laptop"), "laptop", false},
		"left by this pod":           {heldBy(host), "", true},
		"a holder that is not told":  {"locked", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			backend, broken := lockedBackend(t, c.lock)
			r := newRunner(t, protocol.Inputs{Files: code(""), Backend: backend})
			r.engine.Close()
			r.engine = engine.New(engine.Options{Env: r.Env, BaseDir: r.root, NoRetry: true})
			r.report.Pod, r.request.EndedPods = host, strings.Fields(c.ended)
			if err := inOrder(t.Context(), r.checkout, r.fetchRest, r.initialise); err != nil {
				t.Fatal(err)
			}
			err := r.despiteDeadLock(t.Context(), func() error {
				_, err := r.engine.Plan(t.Context(), r.change())
				return err
			})
			if broken.Load() != c.broken || (err == nil) != c.broken || err != nil && !strings.Contains(err.Error(), "Error acquiring the state lock") {
				t.Errorf("broken is %t, with %v", broken.Load(), err)
			}
		})
	}
}

func TestTerraformFindsAStateWhateverItsLabels(t *testing.T) {
	t.Parallel()
	secret := corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Name: "tfstate-default-net", Labels: map[string]string{"tfstate": "true", "app.kubernetes.io/managed-by": "platform"}},
		Data:       map[string][]byte{"tfstate": protocol.Gzip([]byte(`{"version": 4, "terraform_version": "1.5.0", "serial": 7, "lineage": "old"}`))},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || !strings.HasSuffix(r.URL.Path, "/secrets/"+secret.Name) {
			http.Error(w, "only the one Secret is served", http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(secret); err != nil {
			t.Error(err)
		}
	}))
	defer server.Close()
	r := newRunner(t, protocol.Inputs{Files: code(""), StateSecret: &protocol.StateSecret{Workspace: "default", Suffix: "net"}})
	r.engine.Close()
	r.engine = engine.New(engine.Options{Env: r.Env, BaseDir: r.root, TofuPath: testenv.Tool(t, "terraform")})
	r.Cluster, r.StateAddress, r.request.Namespace = &rest.Config{Host: server.URL}, net.JoinHostPort(testenv.FreeAddress(t)), "default"
	if err := inOrder(t.Context(), r.checkout, r.fetchRest, r.initialise); err != nil {
		t.Fatal(err)
	}
	if state, err := r.pullState(t.Context()); err != nil || state.Lineage != "old" {
		t.Errorf("got %+v, %v", state, err)
	}
}

// oneLease stands in for the API server.
type oneLease struct {
	coordinationclient.LeaseInterface
	lease *coordinationv1.Lease
}

func (l *oneLease) Get(context.Context, string, metav1.GetOptions) (*coordinationv1.Lease, error) {
	return l.lease.DeepCopy(), nil
}

func (l *oneLease) Update(_ context.Context, lease *coordinationv1.Lease, _ metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	l.lease = lease
	return lease, nil
}

func TestOnlyALeaseWhoseHolderHasEndedIsBroken(t *testing.T) {
	for ended, broken := range map[string]bool{"a-1-plan-abcde": true, "1234": true, "a-2-plan-abcde": false} {
		leases := &oneLease{lease: &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{HolderIdentity: new("1234")}}}
		leases.lease.Annotations = map[string]string{"app.terraform.io/lock-info": `{"ID": "1234", "Who": "yuba@a-1-plan-abcde", "Created": "2020-01-02T03:04:05.678Z"}`}
		r := newRunner(t, protocol.Inputs{StateSecret: &protocol.StateSecret{}})
		r.usesSecret, r.api, r.request.EndedPods = true, &api{leases: leases}, []string{ended}
		if err := r.breakDeadLeases(t.Context()); err != nil || (leases.lease.Spec.HolderIdentity == nil) != broken {
			t.Errorf("with %s ended: %+v, %v", ended, leases.lease.Spec, err)
		}
	}
}

func TestAKilledMovesLockOnTheOtherSideIsBroken(t *testing.T) {
	leases := &oneLease{lease: &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{HolderIdentity: new("1234")}}}
	leases.lease.Annotations = map[string]string{"app.terraform.io/lock-info": `{"ID": "1234", "Who": "yuba@a-1-apply-abcde"}`}
	r := newRunner(t, protocol.Inputs{})
	r.api, r.request.EndedPods = &api{leases: leases}, []string{"a-1-apply-abcde"}
	r.request.Linked = &protocol.LinkedStates{Present: map[string]protocol.StateSecret{"b": {Suffix: "b"}}}
	if err := r.breakDeadLeases(t.Context()); err != nil || leases.lease.Spec.HolderIdentity != nil {
		t.Errorf("%+v, %v", leases.lease.Spec, err)
	}
}

func TestNothingMovesToAStateThatWouldStayInThePod(t *testing.T) {
	backend, _ := lockedBackend(t, "")
	r := newRunner(t, protocol.Inputs{Backend: backend, Files: map[string][]byte{
		"main.tf": []byte(`output "a" { value = 1 }`), "outside/main.tf": []byte(`resource "terraform_data" "a" {}`),
		"moves.hcl": []byte("format_version = 1\nmoved {\nfrom = \".:terraform_data.a\"\nto = \"outside\"\n}\n"),
	}})
	r.request.Linked = &protocol.LinkedStates{}
	if err := inOrder(t.Context(), r.checkout, r.fetchRest, r.initialise); err != nil {
		t.Fatal(err)
	}
	if _, err := r.engine.Plan(t.Context(), r.change()); err == nil || !strings.Contains(err.Error(), "moves.hcl:2") || !strings.Contains(err.Error(), "out of reach") {
		t.Errorf("got %v", err)
	}
}
