package backend

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/testenv"
	"github.com/yuba/yuba/internal/tofu"
)

const surroundings = `
-- terraform.tfvars --
stage = "prod"
-- prod.tfbackend --
bucket = "b"
-- states/deep/.keep --
-- one.yaml --
current-context: a
contexts: [{name: a, context: {cluster: first}}, {name: b, context: {cluster: second}}]
clusters: [{name: first, cluster: {server: "https://first.test"}}, {name: second, cluster: {server: "https://second.test"}}]
-- two.yaml --
current-context: admin
contexts: [{name: admin, context: {cluster: mine}}]
clusters: [{name: mine, cluster: {server: "https://FIRST.test:443/"}}]
`

// identityOf takes settings with "; " between them. One that starts with $ is a variable, and one with - a flag of init.
func identityOf(t testing.TB, dir, kind, settings string) string {
	env, args, body := proc.Env{"HOME": dir}, tofu.Args{}, ""
	for setting := range strings.SplitSeq(settings, "; ") {
		if name, value, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "$") {
			env[name[1:]] = value
		} else if strings.HasPrefix(name, "-") {
			args = append(args, setting)
		} else {
			body += setting + "\n"
		}
	}
	header := fmt.Sprintf("backend %q", kind)
	if kind == "cloud" {
		header = kind
	}
	code := "variable \"stage\" {}\nlocals { loop = \"${local.loop}${local.loop}\" }\nterraform {\n" + header + " {\n" + body + "}\n}\n"
	root, diags := new(module.Reader).ReadWith(dir, map[string][]byte{"main.tf": []byte(code)})
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return Read(root, module.Variables{Dir: dir, Env: env}, nil, args).Identity(dir, env)
}

// Each group lists spellings of one state, and no two groups of a backend are the same state.
func TestIdentity(t *testing.T) {
	dir := testenv.Files(t, surroundings)
	for link, target := range map[string]string{"link": "states/deep", "dangling": "states/a"} {
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			t.Fatal(err)
		}
	}
	for kind, groups := range map[string][][]string{
		"local": {
			{``, `path="terraform.tfstate"`, `path="./terraform.tfstate"`},
			{`path="states/a"`, `path="link/../a"`, `path="dangling"`, `path="` + dir + `//states/a"`},
			{`$TF_WORKSPACE=prod`, `path="terraform.tfstate.d/${var.stage}/terraform.tfstate"`},
		},
		"s3": {
			{`bucket="b"; key="k"`, `key="k"; -backend-config=prod.tfbackend`, `key=lower("K"); -backend-config=bucket=b`, `bucket="b"; key="k"; endpoint="s3.eu-west-1.amazonaws.com"`},
			{`bucket="b"; key="K"`},
			{`bucket="b"; key="k"; $TF_WORKSPACE=w`, `bucket="b"; key="env:/w/k"`, `bucket="b"; key="k"; workspace_key_prefix="env:"; $TF_WORKSPACE=w`},
			{`bucket="b"; key="k"; workspace_key_prefix=""; $TF_WORKSPACE=w`, `bucket="b"; key="w/k"`},
			{
				`bucket="b"; key="k"; endpoint="https://store.test"`, `bucket="b"; key="k"; endpoints={s3="https://Store.test:443/", sts="x"}`,
				`bucket="b"; key="k"; $AWS_ENDPOINT_URL=https://store.test`, `bucket="b"; key="k"; $AWS_ENDPOINT_URL=x; $AWS_ENDPOINT_URL_S3=store.test`,
			},
		},
		"gcs": {
			{`bucket="b"; prefix="a/b"`, `bucket="b"; prefix="/a//b/"`},
			{`bucket="b"`, `bucket="b"; prefix="/"`},
			{`bucket="b"; $TF_WORKSPACE=w`},
		},
		"azurerm": {
			{`storage_account_name="a"; container_name="c"; key="k"; $TF_WORKSPACE=w`, `storage_account_name="A"; container_name="c"; key="kenv:w"`},
			{`storage_account_name="a"; container_name="c"; key="k"`},
		},
		"oss": {{`bucket="b"`, `bucket="b"; prefix="/env:/"; key="terraform.tfstate"`}, {`bucket="b"; prefix="p"; $TF_WORKSPACE=w`, `bucket="b"; prefix="p/w"`}},
		"cos": {{`bucket="b"; prefix="p/"`, `bucket="b"; key="p/terraform.tfstate"`}, {`bucket="b"`}},
		"consul": {
			{`path="a"`, `path="/a"; address="127.0.0.1:8500"`, `path="a"; $CONSUL_HTTP_ADDR=http://localhost:8500`},
			{`path="a"; $TF_WORKSPACE=w`, `path="a-env:w"`},
			{`path="a"; datacenter="other"`},
		},
		"http": {
			{`address="https://h.test/a?x=1&y=2"`, `address="https://me:pw@H.test:443//a/?y=2&x=1"`, `retry_max=1; $TF_HTTP_ADDRESS=https://h.test/%61?x=1&y=2`},
			{`address="https://h.test/a?x=2&y=2"`},
			{`address="https://h.test:8443/a?x=1&y=2"`},
		},
		"pg": {
			{
				`conn_str="postgres://me:pw@h.test/db"`, `conn_str="postgresql://you@H.test:5432/db?sslmode=disable"; schema_name="terraform_remote_state"`,
				`conn_str="host=h.test password='a dbname=x' dbname = db"`, `table_name="states"; $PGHOST=h.test; $PGDATABASE=db`, `conn_str="postgres://db@h.test"`,
			},
			{`conn_str="postgres://h.test/db"; schema_name="s"`, `conn_str="postgres://h.test/db"; $PG_SCHEMA_NAME=s`},
			{`conn_str="postgres://h.test/other"`},
		},
		"kubernetes": {
			{`secret_suffix="a"`, `secret_suffix="a"; namespace="default"`},
			{`secret_suffix="a"; namespace="n"`, `secret_suffix="a"; $KUBE_NAMESPACE=n`},
			{`secret_suffix="b-c"; $TF_WORKSPACE=a`, `secret_suffix="c"; $TF_WORKSPACE=a-b`},
			{`secret_suffix="a"; host="first.test"`, `secret_suffix="a"; config_path="one.yaml"`, `secret_suffix="a"; config_paths=["~/two.yaml", "one.yaml"]`, `secret_suffix="a"; $KUBE_CONFIG_PATH=two.yaml`},
			{`secret_suffix="a"; config_path="one.yaml"; config_context="b"`, `secret_suffix="a"; config_path="one.yaml"; $KUBE_CTX_CLUSTER=second`},
			{`secret_suffix="a"; config_path="later.yaml"`, `secret_suffix="a"; config_path="~/./later.yaml"`},
		},
		"remote": {
			{`organization="o"; workspaces { name="app-w" }`, `organization="O"; hostname="app.terraform.io"; workspaces { prefix="app-" }; $TF_WORKSPACE=w`},
			{`organization="o"; workspaces { name="db" }`},
		},
		"cloud": {{`organization="o"; workspaces { name="w" }`, `workspaces { tags=["t"] }; $TF_CLOUD_ORGANIZATION=o; $TF_WORKSPACE=w`}},
	} {
		owners := map[string]string{}
		for _, group := range groups {
			want := identityOf(t, dir, kind, group[0])
			if other, taken := owners[want]; taken || want == "" {
				t.Errorf("%s: %s is not known, or is taken for %s", kind, group[0], other)
			}
			owners[want] = group[0]
			for _, spelling := range group[1:] {
				if got := identityOf(t, dir, kind, spelling); got != want {
					t.Errorf("%s: %s is %q, but %s is %q", kind, spelling, got, group[0], want)
				}
			}
		}
	}
}

// Two stacks must not be refused for what neither has been told yet.
func TestIdentityThatCannotBeTold(t *testing.T) {
	dir := testenv.Files(t, surroundings)
	for _, c := range [][2]string{
		{"s3", `bucket="b"`}, {"s3", `key="k"`}, {"pg", `$PG_CONN_STR=postgres://h.test/db`}, {"gcs", `bucket="b"; -backend-config=later.tfbackend`},
		{"local", `path=local.loop`}, {"local", `path="${path.cwd}/a"`}, {"local", `path=abspath("a")`}, {"local", `path=file("prod.tfbackend")`},
		{"cloud", `organization="o"; workspaces { tags=["t"] }`}, {"unheard-of", `key="k"`},
	} {
		if got := identityOf(t, dir, c[0], c[1]); got != "" {
			t.Errorf("%s: %s is %q", c[0], c[1], got)
		}
	}
}

func TestSettingsGivenOnceToInit(t *testing.T) {
	dir := testenv.Files(t, surroundings+"-- .terraform/terraform.tfstate --\n"+`{"backend": {"type": "s3", "config": {"bucket": "b", "key": "k", "endpoints": null}}}`)
	if got, want := identityOf(t, dir, "s3", `key="k"`), identityOf(t, t.TempDir(), "s3", `bucket="b"; key="k"`); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := identityOf(t, dir, "s3", `key="other"`); got != "" {
		t.Errorf("the record of another state gave %q", got)
	}
}

func FuzzCanonicalURL(f *testing.F) {
	f.Add("a/b", "x=1")
	f.Add("%zz", ";")
	f.Fuzz(func(t *testing.T, path, query string) {
		plain, spelled := canonicalURL("https://h.test/"+path+"?"+query), canonicalURL("https://me@H.test:443//"+path+"?"+query)
		if parsed := !strings.HasPrefix(plain, "https://"); parsed && plain != spelled {
			t.Errorf("%q and %q differ", plain, spelled)
		}
	})
}

func TestInitOverridesTheCode(t *testing.T) {
	written := Backend{}.With("s3", map[string]cty.Value{"bucket": cty.StringVal("b"), "key": cty.StringVal("placeholder")})
	record := &tofu.Backend{Type: "s3", Config: map[string]any{"bucket": "b", "key": "real"}}
	if got := written.Initialised(record).Identity(t.TempDir(), nil); !strings.HasSuffix(got, "b\x00real") {
		t.Errorf("after init it is %q", got)
	}
	if got := written.Completed(record).Identity(t.TempDir(), nil); !strings.HasSuffix(got, "b\x00placeholder") {
		t.Errorf("before init it is %q", got)
	}
}
