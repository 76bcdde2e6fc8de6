package operator

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/redact"
	"github.com/yuba/yuba/internal/runner/remote"
)

const (
	defaultPollInterval = time.Minute
	pollTimeout         = time.Minute
	concurrentPolls     = 4
)

// poller follows branches. It asks git servers in the background, so that a slow one holds up
// nobody else, and once for all who follow a branch with the same credentials.
type poller struct {
	env  proc.Env
	wake func(types.NamespacedName)
	busy chan struct{}
	// forgets drops an answer that has not been renewed for two intervals. It is for followers that pause, and have no long queue.
	forgets bool

	mu       sync.Mutex
	branches map[[sha256.Size]byte]*branch
}

type branch struct {
	commit, problem string
	asked, answered time.Time
	asking          bool
	// followers are woken at a change. The branch is forgotten once none has come by expiry.
	followers map[types.NamespacedName]bool
	expiry    time.Time
}

func newPoller(env proc.Env, wake func(types.NamespacedName)) *poller {
	return &poller{env: env, wake: wake, busy: make(chan struct{}, concurrentPolls), branches: map[[sha256.Size]byte]*branch{}}
}

// commit gives the commit that a source stands at. A new value of rerun makes it ask afresh.
func (p *poller) commit(ctx context.Context, who types.NamespacedName, source *v1alpha1.GitSource, credentials []remote.Credential, rerun string, next *alarm) (string, error) {
	if source.Commit != "" {
		return source.Commit, nil
	}
	if remote.IsCommit(source.Ref) {
		return source.Ref, nil
	}
	interval := defaultPollInterval
	if source.Interval != nil {
		interval = source.Interval.Duration
	}
	identity, _ := json.Marshal([]any{who.Namespace, source.URL, source.Ref, credentials, rerun})
	id, now := sha256.Sum256(identity), time.Now()

	p.mu.Lock()
	defer p.mu.Unlock()
	b := p.branches[id]
	if b == nil {
		maps.DeleteFunc(p.branches, func(_ [sha256.Size]byte, old *branch) bool { return now.After(old.expiry) })
		b = &branch{followers: map[types.NamespacedName]bool{}}
		p.branches[id] = b
	}
	b.followers[who], b.expiry = true, now.Add(interval+time.Hour)
	if b.problem != "" {
		interval = min(interval, defaultPollInterval)
	}
	if !b.asking && now.Sub(b.asked) >= interval {
		if p.forgets && now.Sub(b.answered) >= 2*interval {
			b.commit = ""
		}
		b.asking, b.asked = true, now
		go p.ask(context.WithoutCancel(ctx), b, source.URL, source.Ref, credentials)
	}
	next.within(max(b.asked.Add(interval).Sub(now), time.Second))
	switch {
	case b.problem != "":
		return "", waiting(v1alpha1.ReasonSourceUnavailable, "Cannot read %s: %s", source.URL, b.problem)
	case b.commit == "":
		return "", &standing{reason: v1alpha1.ReasonResolvingSource, message: "Asking " + source.URL + " for its commit", tentative: true}
	}
	return b.commit, nil
}

func (p *poller) ask(ctx context.Context, b *branch, url, ref string, credentials []remote.Credential) {
	p.busy <- struct{}{}
	commit, err := p.resolve(ctx, url, ref, credentials)
	<-p.busy
	problem := ""
	if err != nil {
		var secrets redact.Set
		for _, credential := range credentials {
			secrets.Add(credential.Token)
		}
		problem = secrets.String(err.Error())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	changed := commit != b.commit || (problem == "") != (b.problem == "")
	b.commit, b.problem, b.asking, b.answered = commit, problem, false, time.Now()
	if changed {
		for follower := range b.followers {
			p.wake(follower)
		}
		clear(b.followers)
	}
}

func (p *poller) resolve(ctx context.Context, url, ref string, credentials []remote.Credential) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	dir, err := os.MkdirTemp("", "yuba-git")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	env, err := remote.Environment(dir, url, credentials, p.env)
	if err != nil {
		return "", err
	}
	commit, err := remote.Repository{URL: url, Env: p.env.With(env)}.Resolve(ctx, ref)
	if err != nil && ctx.Err() != nil {
		err = errors.New("no answer within " + pollTimeout.String())
	}
	return commit, err
}

// refresh has a follower's branch asked for its commit now.
func (p *poller) refresh(who types.NamespacedName) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, b := range p.branches {
		if b.followers[who] {
			b.asked = time.Time{}
			p.wake(who)
		}
	}
}
