// Package web serves the web page. It keeps nothing but sessions: the cluster is the store, and its RBAC decides
// what each person may read and do.
package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/yuba/yuba/internal/web/signin"
)

// DefaultAddress is tried first when none is given, so that links last from one start to the next.
const DefaultAddress = "127.0.0.1:8420"

// Options say where the page is served, and to whom.
type Options struct {
	Cluster *rest.Config
	Address string
	// Namespaces are those that the overview lists. None means all or, for a caller who may not list all, OwnNamespace.
	Namespaces   []string
	OwnNamespace string
	// SignIn serves a team, as whom Cluster must be allowed to act. Without it, the page is only for the caller.
	SignIn *signin.Options
	Log    io.Writer
}

// An audience is who may use the page: the caller alone, or a team.
type audience interface {
	// address is where to open the page.
	address(listening net.Addr) string
	// serves reports whether a request's Host names the page. Another name may be an attacker's, pointed at this address.
	serves(host string) bool
	// admit says who has sent a request. If it cannot, it has answered it.
	admit(http.ResponseWriter, *http.Request) *person
}

type server struct {
	audience audience
	index    *index
	log      *log.Logger
}

// Serve serves the page until ctx ends. It tells started the address at which to open it.
func Serve(ctx context.Context, options Options, started func(address string)) error {
	for _, name := range options.Namespaces {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return fmt.Errorf("--namespace %q is not a namespace's name. Use lower-case letters, digits and dashes", name)
		}
	}
	listener, err := listen(options)
	if err != nil {
		return err
	}
	defer listener.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s, mux := &server{log: log.New(options.Log, "", log.LstdFlags)}, http.NewServeMux()
	if err := s.connect(ctx, options, listener.Addr(), mux); err != nil {
		return err
	}
	s.route(mux)
	httpServer := &http.Server{
		Handler: s.guard(mux), ErrorLog: s.log, ReadHeaderTimeout: 30 * time.Second, WriteTimeout: 3 * time.Minute, IdleTimeout: 2 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx }, ConnContext: withConnection,
	}
	context.AfterFunc(ctx, func() { httpServer.Close() })
	started(s.audience.address(listener.Addr()))
	if err := httpServer.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func listen(options Options) (net.Listener, error) {
	address := cmp.Or(options.Address, DefaultAddress)
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("--listen %s is not an address. Give one such as %s", address, DefaultAddress)
	}
	if options.SignIn == nil {
		if host == "" || strings.EqualFold(host, "localhost") {
			host = "127.0.0.1"
		}
		if !signin.IsLoopback(host) {
			return nil, fmt.Errorf("--listen %s is not on loopback, and whoever reached it would have your rights in the cluster. To serve a team, set up sign-in with --url and the --oidc flags", address)
		}
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil && options.Address == "" && options.SignIn == nil {
		listener, err = net.Listen("tcp", net.JoinHostPort(host, "0"))
	}
	if err != nil {
		return nil, fmt.Errorf("%w. Choose another address with --listen", err)
	}
	return listener, nil
}

// connect finds the audience, and starts to watch the cluster.
func (s *server) connect(ctx context.Context, options Options, listening net.Addr, mux *http.ServeMux) error {
	starting, cancel := context.WithTimeout(ctx, apiLimit)
	defer cancel()
	if options.SignIn != nil {
		provider, err := signin.Discover(starting, *options.SignIn)
		if err != nil {
			return err
		}
		s.audience = newTeam(provider, options.Cluster, s.log, mux)
	}
	self, err := newPerson(options.Cluster)
	if err == nil {
		err = self.identify(starting)
	}
	if err != nil {
		return fmt.Errorf("cannot reach the cluster at %s: %w", options.Cluster.Host, err)
	}
	namespaces := options.Namespaces
	if options.SignIn == nil {
		s.audience = newCaller(self, listening, s.log)
		everywhere, err := self.may(starting, right{"list", stacks, "", ""})
		if err != nil {
			return err
		}
		if !everywhere && len(namespaces) == 0 {
			namespaces = []string{options.OwnNamespace}
		}
	}
	s.index = watchCluster(ctx, self.yuba, namespaces)
	s.index.awaitLoaded(starting)
	return nil
}

func (s *server) route(mux *http.ServeMux) {
	mux.HandleFunc("GET /assets/{name}", serveAsset)
	mux.Handle("GET /{$}", s.show(s.overview, s.index.watchNamespace))
	mux.Handle("GET /projects/{namespace}/{name}", s.show(s.project, s.index.watchNamespace))
	mux.Handle("GET /stacks/{namespace}/{name}", s.show(stackPage, s.index.watchObject(stacks)))
	mux.Handle("GET /changes/{namespace}/{name}", s.show(changePage, s.index.watchObject(changes)))
	mux.Handle("GET /runs/{namespace}/{name}", s.show(runPage, s.index.watchObject(runs)))
	mux.Handle("GET /runs/{namespace}/{name}/log", s.admitted(wholeLog))
	for _, resource := range []string{projects, stacks, changes, runs} {
		mux.Handle("POST /"+resource+"/{namespace}/{name}", s.admitted(s.act(resource)))
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, nil, &problem{Status: http.StatusNotFound, Title: "There is no such page", Advice: "The link may have been cut short."})
	})
}

// A visit is a request from a known person.
type visit struct {
	*person
	request *http.Request
	// namespace and name are those of the object in the path, if there is one.
	namespace, name string
}

func (s *server) admitted(handle func(http.ResponseWriter, visit) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := visit{s.audience.admit(w, r), r, r.PathValue("namespace"), r.PathValue("name")}
		if v.person == nil {
			return
		}
		if v.name != "" && len(validation.IsDNS1123Label(v.namespace))+len(validation.IsDNS1123Subdomain(v.name)) > 0 {
			refuse(w, v.person, &problem{Status: http.StatusNotFound, Title: "There is no such page", Advice: "No object can have the name in this link."})
		} else if err := handle(w, v); err != nil {
			refuse(w, v.person, err)
		}
	}
}
