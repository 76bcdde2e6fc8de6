package cloud

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"google.golang.org/api/storage/v1"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/config/funcs"
	"github.com/yuba/yuba/internal/proc"
)

// Step is one thing that a backend lacks. Steps only add: none removes or weakens a setting.
type Step struct {
	// What reads as an order, and names the bucket or table: "create the bucket x".
	What string
	// Target is the same for two steps that do one thing.
	Target string
	Do     func(context.Context) error
}

// settings are those of a remote_state block, or of an object in it.
type settings map[string]cty.Value

func (s settings) text(name string) string {
	if s[name] == cty.NilVal {
		return ""
	}
	text, err := convert.Convert(s[name], cty.String)
	if err != nil || text.IsNull() {
		return ""
	}
	return text.AsString()
}

func (s settings) flag(name string) bool { return s.text(name) == "true" }

func (s settings) object(name string) settings {
	if v := s[name]; v != cty.NilVal && !v.IsNull() && funcs.IsMapping(v.Type()) {
		return v.AsValueMap()
	}
	return nil
}

func (s settings) texts(name string) (texts []string) {
	if s[name] != cty.NilVal {
		encoded, _ := ctyjson.SimpleJSONValue{Value: s[name]}.MarshalJSON()
		_ = json.Unmarshal(encoded, &texts)
	}
	return texts
}

// files reads a setting that has an older form for one file, and a newer for a list.
func (s settings) files(single string) (paths []string) {
	if s[single+"s"] != cty.NilVal {
		paths = s.texts(single + "s")
	} else if path := s.text(single); path != "" {
		paths = []string{path}
	}
	for i, path := range paths {
		paths[i], _ = funcs.ExpandHome(path)
	}
	return paths
}

// MissingFromBackend lists what must be done before an s3 or gcs backend is as remote_state describes it.
// It changes nothing.
func MissingFromBackend(ctx context.Context, state *config.RemoteState, env proc.Env) ([]Step, error) {
	if state.Backend != "s3" && state.Backend != "gcs" {
		return nil, fmt.Errorf("yuba can bootstrap only the s3 and gcs backends. Create the store of the %s backend yourself", state.Backend)
	}
	wanted := settings{}
	maps.Copy(wanted, state.Config)
	maps.Copy(wanted, state.Bootstrap)
	if wanted.text("bucket") == "" {
		return nil, errors.New("the config of remote_state names no bucket")
	}
	if state.Backend == "gcs" {
		return missingFromGCS(ctx, wanted, env)
	}
	session, err := backendSession(ctx, wanted, env)
	if err != nil {
		return nil, err
	}
	client := s3Client(session, wanted)
	var steps []Step
	for _, bucket := range bucketsOf(wanted, session, client) {
		missing, err := bucket.missing(ctx)
		if err != nil {
			return nil, fmt.Errorf("looking at the bucket %s: %w", bucket.name, err)
		}
		steps = append(steps, missing...)
	}
	missing, err := missingLockTable(ctx, wanted, session, env)
	return append(steps, missing...), err
}

func s3Client(session aws.Config, wanted settings) *s3.Client {
	return s3.NewFromConfig(session, func(o *s3.Options) {
		if endpoint := cmp.Or(wanted.object("endpoints").text("s3"), wanted.text("endpoint")); endpoint != "" {
			o.BaseEndpoint = aws.String(withScheme(endpoint))
		}
		o.UsePathStyle = wanted.flag("use_path_style") || wanted.flag("force_path_style")
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	})
}

// S3Client signs in as an s3 backend with these settings does.
func S3Client(ctx context.Context, backend map[string]cty.Value, env proc.Env) (*s3.Client, error) {
	known, err := knownSettings(backend)
	if err != nil {
		return nil, err
	}
	session, err := backendSession(ctx, known, env)
	if endpoint := env["AWS_S3_ENDPOINT"]; endpoint != "" && known.text("endpoint") == "" {
		known["endpoint"] = cty.StringVal(endpoint)
	}
	return s3Client(session, known), err
}

// GCSClient signs in as a gcs backend with these settings does.
func GCSClient(ctx context.Context, backend map[string]cty.Value, env proc.Env) (*storage.Service, error) {
	known, err := knownSettings(backend)
	if err != nil {
		return nil, err
	}
	return gcsClient(ctx, known, env)
}

func knownSettings(backend map[string]cty.Value) (settings, error) {
	known := settings{}
	for name, value := range backend {
		if known[name], _ = value.UnmarkDeep(); !value.IsWhollyKnown() {
			return nil, fmt.Errorf("the backend's %s is not known until the stack runs", name)
		}
	}
	return known, nil
}

func withScheme(endpoint string) string {
	if endpoint == "" || strings.Contains(endpoint, "://") {
		return endpoint
	}
	return "https://" + endpoint
}

// backendSession signs in as tofu's backend will, so that the bucket is made in the same account.
func backendSession(ctx context.Context, wanted settings, env proc.Env) (aws.Config, error) {
	session, err := loadConfig(ctx, env, func(o *awsconfig.LoadOptions) error {
		o.Region = cmp.Or(wanted.text("region"), o.Region)
		o.SharedCredentialsFiles, o.SharedConfigFiles = wanted.files("shared_credentials_file"), wanted.files("shared_config_file")
		if profile := wanted.text("profile"); profile != "" {
			o.SharedConfigProfile, o.Credentials = profile, nil
		}
		if key := wanted.text("access_key"); key != "" {
			o.Credentials = credentials.NewStaticCredentialsProvider(key, wanted.text("secret_key"), wanted.text("token"))
		}
		return nil
	})
	if err != nil {
		return session, err
	}
	for _, source := range []settings{wanted.object("assume_role"), wanted.object("assume_role_with_web_identity"), wanted} {
		if arn := source.text("role_arn"); arn != "" {
			token := cmp.Or(source.text("web_identity_token"), source.text("web_identity_token_file"))
			role := config.Role{ARN: arn, SessionName: source.text("session_name"), WebIdentityToken: token}
			session.Credentials = assume(stsSession(session, wanted), role, source.text("external_id"))
			break
		}
	}
	return session, nil
}

func stsSession(session aws.Config, wanted settings) aws.Config {
	if endpoint := cmp.Or(wanted.object("endpoints").text("sts"), wanted.text("sts_endpoint")); endpoint != "" {
		session.BaseEndpoint = aws.String(withScheme(endpoint))
	}
	return session
}
