package listing

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/zclconf/go-cty/cty"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/storage/v1"

	"github.com/yuba/yuba/internal/backend"
	"github.com/yuba/yuba/internal/cloud"
	"github.com/yuba/yuba/internal/proc"
)

const stateExtension = ".tfstate"

type s3Bucket struct {
	client *s3.Client
	name   string
	// extension is that of a known key, since a key may end in anything.
	extension, workspacePrefix string
}

func openS3(ctx context.Context, b backend.Backend, env proc.Env) (Store, error) {
	client, err := cloud.S3Client(ctx, b.Settings, env)
	return &s3Bucket{client, setting(b, env, "bucket"), path.Ext(setting(b, env, "key")), cmp.Or(setting(b, env, "workspace_key_prefix"), "env:")}, err
}

func (b *s3Bucket) List(ctx context.Context) (entries []Entry, err error) {
	for pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.name}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, object := range page.Contents {
			if key := *object.Key; !strings.HasSuffix(key, "/") && (path.Ext(key) == stateExtension || path.Ext(key) == b.extension || path.Ext(key) == "") {
				entries = append(entries, b.entry(key))
			}
		}
	}
	return entries, nil
}

func (b *s3Bucket) entry(key string) Entry {
	entry := Entry{Name: key, Default: key, Workspace: "default", Location: "s3://" + b.name + "/" + key}
	if rest, prefixed := strings.CutPrefix(key, b.workspacePrefix+"/"); prefixed && strings.Contains(rest, "/") {
		entry.Workspace, entry.Default, _ = strings.Cut(rest, "/")
	}
	entry.Settings = map[string]cty.Value{"bucket": cty.StringVal(b.name), "key": cty.StringVal(entry.Default)}
	return entry
}

func (b *s3Bucket) Read(ctx context.Context, name string) ([]byte, error) {
	object, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: &name}, func(o *s3.Options) { o.DisableLogOutputChecksumValidationSkipped = true })
	if _, absent := errors.AsType[*types.NoSuchKey](err); absent {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return readAll(object.Body)
}

type gcsBucket struct {
	client *storage.Service
	name   string
}

func openGCS(ctx context.Context, b backend.Backend, env proc.Env) (Store, error) {
	client, err := cloud.GCSClient(ctx, b.Settings, env)
	return &gcsBucket{client, setting(b, env, "bucket")}, err
}

func (b *gcsBucket) List(ctx context.Context) (entries []Entry, err error) {
	err = b.client.Objects.List(b.name).Pages(ctx, func(page *storage.Objects) error {
		for _, object := range page.Items {
			if name, isState := strings.CutSuffix(object.Name, stateExtension); isState {
				prefix, workspace := path.Split(name)
				entries = append(entries, Entry{
					Name: name, Default: prefix + "default", Workspace: workspace, Location: "gs://" + b.name + "/" + object.Name,
					Settings: map[string]cty.Value{"bucket": cty.StringVal(b.name), "prefix": cty.StringVal(strings.TrimSuffix(prefix, "/"))},
				})
			}
		}
		return nil
	})
	return entries, err
}

func (b *gcsBucket) Read(ctx context.Context, name string) ([]byte, error) {
	response, err := b.client.Objects.Get(b.name, name+stateExtension).Context(ctx).Download()
	if refusal, ok := errors.AsType[*googleapi.Error](err); ok && refusal.Code == http.StatusNotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return readAll(response.Body)
}
