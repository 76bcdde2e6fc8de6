package provider

import (
	"context"
	"errors"
	"math"
	"net"
	"path"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/yuba/yuba/internal/cache"
)

// server stands in for one provider towards one tofu process.
type server struct {
	session  *session
	pkg      *installed
	protocol int
	pool     *pool
	grpc     *grpc.Server

	mu sync.Mutex
	// schema is nil until tofu has asked for it, and keep is the types that were left in it.
	schema *reply
	keep   names
}

func (s *session) serve(pkg *installed, socket string) (*server, error) {
	// Tofu does not say when it is done with a reattached provider, which therefore lives until the
	// command ends. A provider that holds a port or a lock would be in its successor's way, and
	// only the official ones are trusted to hold none.
	if s.w.command.reconfigures() && !isOfficial(pkg.address) {
		return nil, errors.New("the command would run two of its processes side by side")
	}
	v := &server{session: s, pkg: pkg, pool: &pool{start: func() *process { return s.startProcess(pkg) }}}
	var listener net.Listener
	err := v.learnProtocol()
	if err == nil {
		listener, err = net.Listen("unix", socket)
	}
	if err != nil {
		v.pool.close()
		return nil, err
	}
	v.grpc = grpc.NewServer(grpc.UnknownServiceHandler(v.handle), grpc.ForceServerCodec(rawCodec{}),
		grpc.MaxRecvMsgSize(math.MaxInt32), grpc.InitialWindowSize(flowWindow), grpc.InitialConnWindowSize(flowWindow))
	go func() { _ = v.grpc.Serve(instanceListener{listener}) }()
	return v, nil
}

// learnProtocol starts the provider the first time it is seen. That process then serves calls.
func (v *server) learnProtocol() (err error) {
	p, key := v.session.proxy, cache.Key("protocol", v.pkg.digest)
	v.protocol, err = p.protocols.get(key, func() (protocol int, err error) {
		if p.cache.Load(cache.Checks, key, &protocol) {
			return protocol, nil
		}
		first, release := v.pool.borrow(&instance{})
		defer release()
		if err := first.await(v.session.ctx); err != nil && !errors.Is(err, errHandshake) {
			return 0, err
		}
		p.cache.Save(cache.Checks, key, first.protocol)
		return first.protocol, nil
	})
	if err == nil && v.protocol == 0 {
		return errHandshake
	}
	return err
}

// close ends the provider's processes, and returns the report of any that crashed.
func (v *server) close() string {
	v.grpc.Stop()
	return v.pool.close()
}

func (v *server) handle(_ any, stream grpc.ServerStream) error {
	ctx := stream.Context()
	method, _ := grpc.MethodFromServerStream(stream)
	caller, _ := peer.FromContext(ctx)
	from := caller.Addr.(*instance)
	if strings.HasPrefix(method, "/plugin.") {
		// These streams carry nothing that tofu uses. Held open, they keep its connection from
		// going idle, after which it would come back as a new instance that nobody configured.
		<-ctx.Done()
		return nil
	}
	switch name := path.Base(method); {
	case name == "GetSchema" || name == "GetProviderSchema":
		return answer(stream, func([]byte) ([]byte, error) { return v.describe(ctx, from) })
	case name == "GetResourceIdentitySchemas":
		return answer(stream, func([]byte) ([]byte, error) { return v.describeIdentities(ctx, from, method) })
	case name == "PrepareProviderConfig" || name == "ValidateProviderConfig":
		return answer(stream, func(request []byte) ([]byte, error) { return v.validateConfig(ctx, from, call{method, request}) })
	case name == "Stop" || name == "StopProvider":
		if running := v.pool.interrupt(from); running != nil {
			return v.forward(stream, method, running)
		}
		return answer(stream, func([]byte) ([]byte, error) { return nil, nil })
	case strings.HasPrefix(name, "Validate") || name == "GetFunctions" || name == "CallFunction" || name == "GetMetadata":
		target, release := v.pool.borrow(from)
		defer release()
		return v.forward(stream, method, target)
	}
	// Configure, and any call that yuba does not know to be free of effects.
	if plan := v.session.plan; plan != nil && plan.isAbandoned() {
		return status.Error(codes.Canceled, "the plan is no longer wanted")
	} else if plan != nil && path.Base(method) == "UpgradeResourceState" {
		stream = watchedStream{stream, plan.noteStored}
	}
	target := v.pool.own(from)
	if err := v.catchUp(ctx, from, target); err != nil {
		return err
	}
	return v.forward(stream, method, target)
}

func (v *server) forward(stream grpc.ServerStream, method string, target *process) error {
	if err := v.prepare(stream.Context(), target); err != nil {
		return err
	}
	return relay(stream, method, target.conn)
}

func (v *server) schemaCall() call {
	if v.protocol == 5 {
		return call{method: "/tfplugin5.Provider/GetSchema"}
	}
	return call{method: "/tfplugin6.Provider/GetProviderSchema"}
}

// prepare waits for a process, and asks for its schema if it cannot work without that call.
func (v *server) prepare(ctx context.Context, target *process) error {
	if err := target.await(ctx); err != nil {
		return err
	}
	v.mu.Lock()
	optional := v.schema != nil && v.schema.optional
	v.mu.Unlock()
	if !optional {
		// Like tofu, this leaves any failure for the next call to show.
		target.described.Do(func() { _, _ = v.schemaCall().invoke(context.WithoutCancel(ctx), target.conn) })
	}
	return nil
}

func (v *server) validateConfig(ctx context.Context, from *instance, validation call) ([]byte, error) {
	target, release := v.pool.borrow(from)
	defer release()
	if err := v.prepare(ctx, target); err != nil {
		return nil, err
	}
	from.validation.Store(&validation)
	target.validating.Lock()
	defer target.validating.Unlock()
	target.validated = &validation
	return validation.invoke(ctx, target.conn)
}

// catchUp makes sure that the last configuration that a process validated is its own.
func (v *server) catchUp(ctx context.Context, from *instance, target *process) error {
	if err := v.prepare(ctx, target); err != nil {
		return err
	}
	target.validating.Lock()
	defer target.validating.Unlock()
	validation := from.validation.Load()
	if validation == nil || validation == target.validated {
		return nil
	}
	target.validated = validation
	_, err := validation.invoke(ctx, target.conn)
	return err
}

func (v *server) replyKey(kind string) string {
	return cache.Key(kind, v.pkg.digest, strconv.Itoa(v.protocol), environmentKey(v.session.w.cmd.Env))
}

// ask puts a schema call to a real process. With a reply that is not fit to keep, it gives both
// that reply and an error.
func (v *server) ask(ctx context.Context, from *instance, question call, layout replyLayout) (*reply, error) {
	target, release := v.pool.borrow(from)
	defer release()
	ready := v.prepare
	if question.method == v.schemaCall().method {
		ready = func(ctx context.Context, target *process) error { return target.await(ctx) }
		defer target.described.Do(func() {})
	}
	if err := ready(ctx, target); err != nil {
		return nil, err
	}
	raw, err := question.invoke(ctx, target.conn)
	if status.Code(err) == codes.Unimplemented {
		return &reply{absent: true}, nil
	}
	if err != nil {
		return nil, err
	}
	return parseReply(raw, layout)
}

func (v *server) describe(ctx context.Context, from *instance) ([]byte, error) {
	p := v.session.proxy
	schema, err := v.cachedReply("schema", schemaLayout, func() (*reply, error) {
		return v.ask(ctx, from, v.schemaCall(), schemaLayout)
	})
	if err != nil || schema.absent {
		return untouched(schema, err)
	}
	var keep names
	// For a misspelt type, tofu suggests the nearest of all that there are.
	if size := len(schema.raw); size > p.trimAbove && schema.describes(v.session.w.code.declared[v.pkg.address]) {
		keep = v.session.usage.types(size > p.pullAbove)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.schema, v.keep = schema, keep
	return schema.trimmed(keep), nil
}

func (v *server) describeIdentities(ctx context.Context, from *instance, method string) ([]byte, error) {
	identities, err := v.cachedReply("identities", identityLayout, func() (*reply, error) {
		return v.ask(ctx, from, call{method: method}, identityLayout)
	})
	if err != nil || identities.absent {
		return untouched(identities, err)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	return identities.trimmed(v.keep), nil
}

// untouched gives tofu a failed call's outcome just as the provider gave it.
func untouched(r *reply, err error) ([]byte, error) {
	switch {
	case r == nil:
		return nil, err
	case r.absent:
		return nil, status.Error(codes.Unimplemented, "the provider does not implement this call")
	}
	return r.raw, nil
}
