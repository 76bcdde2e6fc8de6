// Package mirror keeps providers inside the cluster. It speaks the registry's own protocol, so tofu checks
// signatures and lock files as it would without it.
//
// Clients can only read, and name only a provider and a version. All that is kept comes from the
// configured registries, so no Stack can change what another gets.
package mirror

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"
)

// Variable tells a runner the address of the mirror.
const Variable = "YUBA_PROVIDER_MIRROR"

// Registries gives the address of the provider API of each registry that is mirrored.
func Registries() map[string]string {
	return map[string]string{
		"registry.opentofu.org": "https://registry.opentofu.org/v1/providers/",
		"registry.terraform.io": "https://registry.terraform.io/v1/providers/",
	}
}

// Settings is the CLI configuration that sends tofu to the mirror at an address for providers.
func Settings(address string) string {
	var text strings.Builder
	for host := range Registries() {
		// A host block replaces every service of its host.
		fmt.Fprintf(&text, "host %q {\n  services = {\n    \"providers.v1\" = %q\n    \"modules.v1\" = \"https://%[1]s/v1/modules/\"\n  }\n}\n", host, address+"/"+host+"/")
	}
	return text.String()
}

// Mirror serves providers from a folder, and fills that from the registries.
type Mirror struct {
	Dir      string
	MaxBytes int64
	// Upstreams are as in Registries.
	Upstreams map[string]string
	Log       io.Writer

	fetching singleflight.Group
}

const (
	// freshFor is how long a registry's answers are trusted. Older ones serve while it is out of reach.
	freshFor    = 5 * time.Minute
	fetchLimit  = 15 * time.Minute
	maxDocument = 16 << 20
	partial     = "yuba-partial-"
)

var (
	word        = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._+-]{0,127}$`)
	keptName    = regexp.MustCompile(`^[0-9a-f]{64}$`)
	errNotFound = errors.New("the registry has no such provider")
	// links are the fields of a package's description that name files.
	links = []string{"download_url", "shasums_url", "shasums_signature_url"}
)

// Handler answers tofu.
func (m *Mirror) Handler() http.Handler {
	routes := http.NewServeMux()
	route := func(pattern string, serve func(w http.ResponseWriter, r *http.Request, upstream string) error) {
		routes.HandleFunc("GET /{host}/{namespace}/{type}/"+pattern, func(w http.ResponseWriter, r *http.Request) {
			words, err := strings.Split(r.URL.Path, "/")[2:], errNotFound
			if base := m.Upstreams[r.PathValue("host")]; base != "" && len(words) == 3+strings.Count(pattern, "/") && !slices.ContainsFunc(words, func(one string) bool { return !word.MatchString(one) }) {
				err = serve(w, r, strings.TrimSuffix(base, "/")+"/"+strings.Join(words[:min(len(words), 6)], "/"))
			}
			if errors.Is(err, errNotFound) {
				http.Error(w, err.Error(), http.StatusNotFound)
			} else if err != nil {
				fmt.Fprintf(m.Log, "%q: %v\n", r.URL.Path, err)
				http.Error(w, err.Error(), http.StatusBadGateway)
			}
		})
	}
	route("versions", m.serveVersions)
	route("{version}/download/{os}/{arch}", m.servePackage)
	route("{version}/download/{os}/{arch}/{link}", m.serveLink)
	routes.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	return routes
}

func (m *Mirror) serveVersions(w http.ResponseWriter, r *http.Request, upstream string) error {
	var versions json.RawMessage
	if err := m.document(r.Context(), upstream, &versions); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(versions)
}

func (m *Mirror) servePackage(w http.ResponseWriter, r *http.Request, upstream string) error {
	var described map[string]any
	if err := m.document(r.Context(), upstream, &described); err != nil {
		return err
	}
	for _, link := range links {
		if _, has := described[link]; has {
			described[link] = r.URL.Path + "/" + link
		}
	}
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(described)
}

func (m *Mirror) serveLink(w http.ResponseWriter, r *http.Request, upstream string) error {
	var described map[string]any
	if err := m.document(r.Context(), upstream, &described); err != nil {
		return err
	}
	link := r.PathValue("link")
	target, _ := described[link].(string)
	sum, _ := described["shasum"].(string)
	if !slices.Contains(links, link) || target == "" {
		return errNotFound
	}
	base, err := url.Parse(upstream)
	if err == nil {
		base, err = base.Parse(target)
	}
	if err != nil {
		return err
	}
	wanted := entry{name: upstream + " " + link + " " + sum, from: base.String(), limit: maxDocument, expires: true}
	if link == "download_url" {
		if sum == "" {
			return errors.New("the registry gives no checksum for the package")
		}
		wanted.sum, wanted.limit, wanted.expires = strings.ToLower(sum), m.MaxBytes, false
	}
	file, err := m.open(r.Context(), wanted)
	if err != nil {
		return err
	}
	defer file.Close()
	http.ServeContent(w, r, "", time.Time{}, file)
	return nil
}

func (m *Mirror) document(ctx context.Context, address string, into any) error {
	file, err := m.open(ctx, entry{name: address, from: address, limit: maxDocument, expires: true})
	if err != nil {
		return err
	}
	defer file.Close()
	return json.NewDecoder(file).Decode(into)
}

// entry is a file to keep. With a sum, one that has another is not kept.
type entry struct {
	name, from, sum string
	limit           int64
	expires         bool
}

// open gives an entry, and fetches it once for all who wait for it.
func (m *Mirror) open(ctx context.Context, e entry) (*os.File, error) {
	path := filepath.Join(m.Dir, fmt.Sprintf("%x", sha256.Sum256([]byte(e.name))))
	_, err, _ := m.fetching.Do(path, func() (any, error) {
		info, absent := os.Stat(path)
		switch {
		case absent == nil && !e.expires:
			return nil, os.Chtimes(path, time.Time{}, time.Now()) // The least recently used go first.
		case absent == nil && time.Since(info.ModTime()) < freshFor:
			return nil, nil
		}
		err := m.fetch(context.WithoutCancel(ctx), e, path)
		if err != nil && absent == nil && !errors.Is(err, errNotFound) {
			fmt.Fprintf(m.Log, "Serving an old copy: %v\n", err)
			return nil, os.Chtimes(path, time.Time{}, time.Now())
		}
		return nil, err
	})
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

func (m *Mirror) fetch(ctx context.Context, e entry, path string) error {
	limit := fetchLimit
	if e.expires {
		limit = 5 * time.Second // Tofu waits ten for an answer, and there may be an old one to give.
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.from, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return errNotFound
	} else if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", request.URL.Host, response.Status)
	}
	file, err := os.CreateTemp(m.Dir, partial)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(file, hash), io.LimitReader(response.Body, e.limit+1))
	switch err = errors.Join(err, file.Sync(), file.Close()); {
	case err != nil:
		return err
	case size > e.limit:
		return fmt.Errorf("%s sent more than %d MiB", request.URL.Host, e.limit>>20)
	case e.sum != "" && e.sum != fmt.Sprintf("%x", hash.Sum(nil)):
		return fmt.Errorf("the package from %s has the SHA-256 %x, and the registry promises %s", request.URL.Host, hash.Sum(nil), e.sum)
	}
	m.makeRoom(size)
	return os.Rename(file.Name(), path)
}

// makeRoom deletes the files that were used longest ago until that many more bytes fit.
func (m *Mirror) makeRoom(needed int64) {
	entries, _ := os.ReadDir(m.Dir) // A folder that cannot be read fails the rename that follows.
	var files []os.FileInfo
	for _, one := range entries {
		info, err := one.Info()
		if err == nil && (keptName.MatchString(one.Name()) || strings.HasPrefix(one.Name(), partial) && time.Since(info.ModTime()) > fetchLimit) {
			files, needed = append(files, info), needed+info.Size()
		}
	}
	slices.SortFunc(files, func(a, b os.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, info := range files {
		if needed > m.MaxBytes && os.Remove(filepath.Join(m.Dir, info.Name())) == nil {
			needed -= info.Size()
		}
	}
}
