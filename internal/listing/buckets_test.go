package listing

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/backend"
)

func TestS3KeysTellTheirWorkspace(t *testing.T) {
	for key, want := range map[string]string{"a/b.tfstate": "default a/b.tfstate", "env:/blue/a/b.tfstate": "blue a/b.tfstate", "env:/b.tfstate": "default env:/b.tfstate"} {
		if got := (&s3Bucket{workspacePrefix: "env:"}).entry(key); got.Workspace+" "+got.Default != want {
			t.Errorf("%s gave %+v, want %s", key, got, want)
		}
	}
}

func TestGCSNamesAreThoseOfIdentities(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch call := r.URL.Path + "?" + r.URL.Query().Get("pageToken"); {
		case r.Header.Get("Authorization") != "Bearer made-up":
			w.WriteHeader(http.StatusUnauthorized)
		case call == "/storage/v1/b/states/o?":
			fmt.Fprint(w, `{"nextPageToken": "more", "items": [{"name": "live/app/default.tflock"}]}`)
		case call == "/storage/v1/b/states/o?more":
			fmt.Fprint(w, `{"items": [{"name": "live/app/blue.tfstate"}]}`)
		case call == "/storage/v1/b/states/o/live/app/blue.tfstate?" && r.URL.Query().Get("alt") == "media":
			fmt.Fprint(w, "the state")
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer server.Close()
	b := backend.Backend{}.With("gcs", map[string]cty.Value{
		"bucket": cty.StringVal("states"), "prefix": cty.StringVal("live/app"),
		"access_token": cty.StringVal("made-up"), "storage_custom_endpoint": cty.StringVal(server.URL + "/storage/v1/"),
	})
	bucket, err := Open(t.Context(), b, t.TempDir(), nil)
	if err != nil {
		t.Fatal(err)
	}
	_, name := Split(b.Identity(t.TempDir(), nil))
	entries, err := bucket.List(t.Context())
	if err != nil || len(entries) != 1 || entries[0].Default != name || entries[0].Workspace != "blue" {
		t.Fatalf("got %+v, %v", entries, err)
	}
	if data, err := bucket.Read(t.Context(), entries[0].Name); string(data) != "the state" || err != nil {
		t.Errorf("got %q, %v", data, err)
	}
	if data, err := bucket.Read(t.Context(), name); data != nil || err != nil {
		t.Errorf("a missing state gave %q, %v", data, err)
	}
}
