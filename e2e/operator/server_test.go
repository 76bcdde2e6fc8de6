//go:build e2e

package operator

import (
	"archive/zip"
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/yuba/yuba/internal/testenv"
)

// server is the world outside the cluster, as pods see it. Provisioners call /mark/NAME to leave a
// trace, and /gate/NAME to wait until the test opens the gate. /state is an http backend.
type server struct {
	mux                       *http.ServeMux
	url, secureURL, authority string
	openGate                  func()

	mu          sync.Mutex
	calls       []string
	state, lock []byte
	refuse      bool
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", net.JoinHostPort(hostAddress(), "0"))
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

func newServer(t *testing.T) *server {
	plain, secure, gate := listen(t), listen(t), make(chan struct{})
	s := &server{mux: http.NewServeMux(), url: "http://" + plain.Addr().String(), secureURL: "https://" + secure.Addr().String()}
	s.openGate = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(s.openGate)
	note := func(_ http.ResponseWriter, r *http.Request) {
		s.with(func() { s.calls = append(s.calls, r.PathValue("name")) })
	}
	s.mux.HandleFunc("/mark/{name}", note)
	s.mux.HandleFunc("/gate/{name}", func(w http.ResponseWriter, r *http.Request) {
		note(w, r)
		<-gate
	})
	s.mux.HandleFunc("/state", s.serveState)

	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IPAddresses: []net.IP{net.ParseIP(hostAddress())}, IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "test"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	must(t, err)
	s.authority = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
	secure = tls.NewListener(secure, &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}})
	for _, listener := range []net.Listener{plain, secure} {
		go func() { _ = http.Serve(listener, s.mux) }()
	}
	return s
}

func (s *server) with(action func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	action()
}

func (s *server) marks() (calls []string) {
	s.with(func() { calls = slices.Clone(s.calls) })
	return calls
}

func (s *server) marked(name string) func() bool {
	return func() bool { return slices.Contains(s.marks(), name) }
}

func (s *server) serveState(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.with(func() {
		switch {
		case r.Method == http.MethodGet && s.state == nil:
			w.WriteHeader(http.StatusNotFound)
		case r.Method == http.MethodGet:
			_, _ = w.Write(s.state)
		case r.Method == "LOCK" && s.lock != nil:
			w.WriteHeader(http.StatusLocked)
			_, _ = w.Write(s.lock)
		case r.Method == "LOCK":
			s.lock = body
		case r.Method == "UNLOCK":
			s.lock = nil
		case s.refuse:
			w.WriteHeader(http.StatusForbidden)
		default:
			s.state = body
		}
	})
}

// packProvider gives the version and the package of one of the pinned providers.
func packProvider(t *testing.T, name string) (version string, packed []byte) {
	testenv.Providers(t, name)
	programs, _ := filepath.Glob(filepath.Join(testenv.ToolsDir(), "providers/registry.opentofu.org/hashicorp", name, "*", runtime.GOOS+"_"+runtime.GOARCH, "terraform-provider-*"))
	program, err := os.ReadFile(programs[0])
	must(t, err)
	header := &zip.FileHeader{Name: filepath.Base(programs[0]), Method: zip.Store}
	header.SetMode(0o755)
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	entry, err := archive.CreateHeader(header)
	must(t, err)
	_, _ = entry.Write(program) // A buffer cannot fail.
	must(t, archive.Close())
	return filepath.Base(filepath.Dir(filepath.Dir(programs[0]))), content.Bytes()
}

// serveProvider serves one of the pinned providers as a network mirror, at /providers/.
func (s *server) serveProvider(t *testing.T, name string) {
	version, packed := packProvider(t, name)
	platform, path := runtime.GOOS+"_"+runtime.GOARCH, "/providers/registry.opentofu.org/hashicorp/"+name+"/"
	s.serveText(path+"index.json", fmt.Sprintf(`{"versions": {%q: {}}}`, version))
	s.serveText(path+version+".json", fmt.Sprintf(`{"archives": {%q: {"url": "provider.zip"}}}`, platform))
	s.mux.HandleFunc(path+"provider.zip", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(packed) })
}

func (s *server) serveText(path, text string) {
	s.mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, text)
	})
}
