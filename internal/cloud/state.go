package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/proc"
)

// plainS3 are the settings with which yuba reaches the same server as tofu, and as the same user. So are those that start with skip_.
var plainS3 = []string{
	"bucket", "key", "workspace_key_prefix", "region", "endpoint", "endpoints", "use_path_style", "force_path_style",
	"profile", "access_key", "secret_key", "token", "encrypt", "kms_key_id", "acl", "use_lockfile", "dynamodb_table", "dynamodb_endpoint", "max_retries",
}

const stateReadLimit = 10 * time.Second

// StateReader reads states from S3 with one request each, where tofu would take a process. It shares
// its clients, and is safe for concurrent use. It does not check what it reads against a lock table's digest.
type StateReader struct{ clients sync.Map }

// Read fails for a backend or environment that is not plain. It never tries again.
func (r *StateReader) Read(ctx context.Context, backend map[string]cty.Value, workspace string, env proc.Env, maxBytes int64) ([]byte, error) {
	wanted, err := knownSettings(backend)
	if err != nil {
		return nil, err
	}
	for name := range wanted {
		if !slices.Contains(plainS3, name) && !strings.HasPrefix(name, "skip_") {
			return nil, fmt.Errorf("the backend sets %s", name)
		}
	}
	for name, value := range env {
		// The SDK takes these from the process's own environment.
		if (strings.HasPrefix(name, "AWS_") || strings.HasSuffix(strings.ToUpper(name), "_PROXY") || name == "HOME") && !IsKeyVariable(name) && value != os.Getenv(name) {
			return nil, errors.New("the stack has its own " + name)
		}
	}
	key := wanted.text("key")
	if workspace != "default" {
		key = path.Join(cmp.Or(wanted.text("workspace_key_prefix"), "env:"), workspace, key)
	}
	ctx, cancel := context.WithTimeout(ctx, stateReadLimit)
	defer cancel()
	shared := maps.Clone(wanted)
	delete(shared, "key")
	connect, _ := r.clients.LoadOrStore(cty.ObjectVal(shared).GoString()+env["AWS_ACCESS_KEY_ID"],
		sync.OnceValues(func() (*s3.Client, error) { return S3Client(ctx, shared, env) }))
	client, err := connect.(func() (*s3.Client, error))()
	if err != nil {
		return nil, err
	}
	object, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: aws.String(wanted.text("bucket")), Key: &key}, func(o *s3.Options) {
		o.Retryer, o.Logger = aws.NopRetryer{}, logging.Nop{}
	})
	if hasCode(err, "NoSuchKey") {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer object.Body.Close()
	return io.ReadAll(io.LimitReader(object.Body, maxBytes))
}
