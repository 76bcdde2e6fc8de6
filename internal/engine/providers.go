package engine

import (
	"context"
	"fmt"
	"strings"

	"github.com/yuba/yuba/internal/cache"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/provider"
	"github.com/yuba/yuba/internal/timing"
)

// explainVariable makes each tofu command say whether it goes through the proxy.
const explainVariable = "YUBA_EXPLAIN_PROXY"

// Exec runs a tofu command of this session, as Command made it. Every tofu process starts here.
func (s *Session) Exec(ctx context.Context, cmd proc.Cmd) error {
	defer timing.Start(ctx, s.req.Dir, strings.Join(append([]string{"tofu"}, cmd.Args[:min(1, len(cmd.Args))]...), " "))()
	if len(cmd.Args) > 0 && cmd.Args[0] == "init" && s.req.Command != "init" {
		spared, err := s.engine.proxy().AutoInit(ctx, cmd, s.readS3State)
		s.initialised = !spared // Should tofu ask for an init after all, it gets one.
		return err
	}
	return s.engine.proxy().Run(ctx, cmd)
}

// Installing reports whether stacks may be waiting for another to install their providers.
func (e *Engine) Installing() bool { return e.proxy().Installing() }

// Cache is what the user's runs share. It is empty if it cannot be written.
func (e *Engine) Cache() cache.Dir { return cache.Open(e.options.Env) }

func (e *Engine) newProxy() *provider.Proxy {
	proxy := provider.New(e.Cache())
	proxy.Off, proxy.TempDir = e.options.NoProviderProxy, e.tempDir
	if e.options.Env[explainVariable] != "" {
		proxy.Explain = explainProxy
	}
	return proxy
}

func explainProxy(cmd proc.Cmd, why error) {
	if why == nil {
		fmt.Fprintf(orDiscard(cmd.Stderr), "%s goes through the provider proxy.\n", cmd.Args[0])
	} else {
		fmt.Fprintf(orDiscard(cmd.Stderr), "%s runs without the provider proxy: %v.\n", cmd.Args[0], why)
	}
}

// WhyNoProxy says why the surveyed stack would run without the provider proxy whatever its code, or is nil. Call Tofu first.
func (v *Survey) WhyNoProxy(ctx context.Context) error {
	s := v.session
	return s.engine.proxy().WhyOff(ctx, proc.Cmd{Path: string(s.Executable), Dir: s.Config.Dir, Env: s.env})
}
