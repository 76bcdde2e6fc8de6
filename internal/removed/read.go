package removed

import (
	"context"
	"errors"
	"io/fs"
	"sync"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/listing"
	"github.com/yuba/yuba/internal/store"
	"github.com/yuba/yuba/internal/tofu"
)

// errOnlyTofu is returned for a state that cannot be reached without running its stack.
var errOnlyTofu = errors.New("only tofu can read it")

// openStore signs in as a stack of the checkout that uses the same store does. Only RunsCode lets another stack's settings count.
func (f *Finder) openStore(ctx context.Context, p placed) (listing.Store, error) {
	open, _ := f.owners.stores.LoadOrStore(p.store(), sync.OnceValues(func() (listing.Store, error) {
		if live, found := f.owners.byStore[p.store()]; found {
			p = live
		} else if !f.RunsCode {
			return nil, listing.ErrUnsupported
		}
		if signedIn, err := f.Engine.Place(ctx, p.dir, true); err == nil {
			p.Location = signedIn
		}
		return listing.Open(ctx, p.Backend, p.Dir, p.Env)
	}))
	return open.(func() (listing.Store, error))()
}

// readDirectly reads a state without tofu.
func (f *Finder) readDirectly(ctx context.Context, p placed) (contents, error) {
	if p.Location != nil && p.Files != nil {
		return readFile(p.Files[0])
	} else if p.store() == "" {
		return contents{}, errOnlyTofu
	}
	opened, err := f.openStore(ctx, p)
	if errors.Is(err, listing.ErrUnsupported) {
		return contents{}, errOnlyTofu
	} else if err != nil {
		return contents{}, err
	}
	_, name := listing.Split(p.Identity())
	data, err := opened.Read(ctx, name)
	if err != nil {
		return contents{}, err
	}
	return parseContents(data)
}

func readFile(path string) (contents, error) {
	data, err := fsutil.ReadRegular(path, tofu.MaxFileBytes)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return contents{}, err
	}
	return parseContents(data)
}

// read reads a stack's state once. If tofu may run, it is left what only it can reach or decrypt.
func (f *Finder) read(ctx context.Context, p placed, mayRun bool) (contents, error) {
	type key struct {
		dir    string
		mayRun bool
	}
	read, _ := f.owners.states.LoadOrStore(key{p.dir, mayRun}, sync.OnceValues(func() (contents, error) {
		found, err := f.readDirectly(ctx, p)
		if !mayRun || err == nil && !found.sealed {
			return found, err
		}
		if l, err := f.Engine.Place(ctx, p.dir, true); err == nil && l.Check() == nil {
			return f.readWithTofu(ctx, l)
		}
		data, err := f.Engine.PullState(ctx, p.dir)
		if err != nil {
			return contents{}, err
		}
		return parseContents(data)
	}))
	return read.(func() (contents, error))()
}

func (f *Finder) readWithTofu(ctx context.Context, l *store.Location) (contents, error) {
	read, err := f.Engine.ReadState(ctx, l)
	if tofu.LacksBucket(err) {
		return contents{}, nil
	}
	return contentsOf(read), err
}
