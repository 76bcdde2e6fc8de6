package provider

import (
	"context"

	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/tofu"
)

// WhyPlain is the reason for which a command would run plainly, or "".
func (p *Proxy) WhyPlain(ctx context.Context, cmd proc.Cmd) string {
	s, err := p.open(ctx, cmd, nil, nil)
	if err != nil {
		return err.Error()
	}
	s.close()
	return ""
}

// TrimAlways makes the proxy treat small schemas as it does large ones.
func (p *Proxy) TrimAlways() { p.trimAbove, p.pullAbove = 0, 0 }

// TakeEveryReleaseForNew makes the proxy treat the release at hand as one that came after yuba.
func (p *Proxy) TakeEveryReleaseForNew() { p.isTested = func(tofu.Release) bool { return false } }
