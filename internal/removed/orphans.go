package removed

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/git"
	"github.com/yuba/yuba/internal/listing"
	"github.com/yuba/yuba/internal/moves"
	"github.com/yuba/yuba/internal/workfile"
)

// Orphan is a state with resources that no stack of the checkout owns.
type Orphan struct {
	// Location is a URL, or the absolute path of a file.
	Location, Backend, Workspace string
	// Resources is negative if Unread says why the state could not be read.
	Resources int
	Unread    error
	// Stack is the one that had the state, or nil if git does not tell.
	Stack *Stack
	// Successor is a stack without a state that declares some of the resources. Manager is one whose own
	// state has some of them too, and IsCopy says that others have them all.
	Successor, Manager string
	IsCopy             bool

	identity string
	settings map[string]cty.Value
	contents contents
}

// Gap is something that a search could not cover.
type Gap struct {
	// Place is a backend or store, and "" if the location of the stacks' states is not known.
	Place  string
	Stacks []string
	// Err is nil where yuba has no way to look.
	Err error
}

// Search is the answer to which states no stack owns.
type Search struct {
	Orphans  []*Orphan
	Searched []string
	Gaps     []Gap
}

// Orphans searches the stores and folders in which the stacks of the repository keep their states.
func (f *Finder) Orphans(ctx context.Context) (*Search, error) {
	if err := cmp.Or(f.readMoves(), f.findOwners(ctx)); err != nil {
		return nil, err
	}
	inGit := fsutil.RepoRoot(f.Project.Root) != "" && f.open(ctx) == nil
	if inGit && f.repo.Sparse(ctx) {
		return nil, errSparse
	}
	search, users := &Search{}, map[string][]string{}
	for _, p := range f.owners.stacks {
		if p.identities() == nil {
			users[""] = append(users[""], p.dir)
		} else if p.Files == nil {
			users[p.store()] = append(users[p.store()], p.dir)
		}
	}
	f.searchFolders(ctx, search)
	unsupported := map[string][]string{"": users[""]}
	for _, where := range slices.Sorted(maps.Keys(f.owners.byStore)) {
		via := f.owners.byStore[where]
		if err := f.searchStore(ctx, search, via); errors.Is(err, listing.ErrUnsupported) {
			kind := "the " + via.Backend.Kind + " backend"
			unsupported[kind] = append(unsupported[kind], users[where]...)
		} else if err != nil {
			search.Gaps = append(search.Gaps, Gap{storeName(where), users[where], err})
		} else {
			search.Searched = append(search.Searched, storeName(where))
		}
	}
	for _, place := range slices.Sorted(maps.Keys(unsupported)) {
		if dirs := unsupported[place]; dirs != nil {
			search.Gaps = append(search.Gaps, Gap{Place: place, Stacks: dirs})
		}
	}
	if inGit {
		if err := f.searchHistory(ctx, search); err != nil {
			search.Gaps = append(search.Gaps, Gap{Place: "the history in git", Err: err})
		}
	}
	f.compareWithOwners(ctx, search.Orphans)
	slices.SortFunc(search.Orphans, func(a, b *Orphan) int { return cmp.Compare(a.Location, b.Location) })
	return search, ctx.Err()
}

// storeName spells a store's identity: the backend, a bucket or namespace, and any server.
func storeName(where string) string {
	parts := slices.DeleteFunc(strings.Split(where, "\x00"), func(part string) bool { return part == "" })
	name := strings.Replace(parts[0], "gcs", "gs", 1) + "://" + parts[len(parts)-1]
	if len(parts) > 2 {
		name += " at " + parts[1]
	}
	return name
}

func (f *Finder) searchStore(ctx context.Context, search *Search, via placed) error {
	opened, err := f.openStore(ctx, via)
	if err != nil {
		return err
	}
	entries, err := opened.List(ctx)
	entries = slices.DeleteFunc(entries, func(e listing.Entry) bool {
		return f.owners.owned[via.store()+"\x00"+e.Name] || f.owners.owned[via.store()+"\x00"+e.Default]
	})
	found := make([]*Orphan, len(entries))
	inParallel(entries, func(i int, e listing.Entry) {
		data, err := opened.Read(ctx, e.Name)
		if err == nil && !workfile.LooksLikeState(data) && (len(data) == 0 || !workfile.HasStateName(e.Name)) {
			return
		}
		o := &Orphan{Location: e.Location, Backend: via.Backend.Kind, Workspace: e.Workspace, identity: via.store() + "\x00" + e.Name, settings: e.Settings, Unread: err}
		if err == nil {
			o.contents, o.Unread = parseContents(data)
		}
		found[i] = f.decrypted(ctx, o, via)
	})
	search.add(found...)
	return err
}

// decrypted tries the keys of a stack on a state that lies beside its own.
func (f *Finder) decrypted(ctx context.Context, o *Orphan, neighbour placed) *Orphan {
	if !o.contents.sealed {
		return o
	}
	o.Unread = errors.New("it is encrypted, and the keys of the stacks beside it do not fit")
	if l, err := f.Engine.Place(ctx, neighbour.dir, true); err == nil {
		if l.Workspace = o.Workspace; o.Backend == "local" {
			l = l.InFile(o.Location)
		} else {
			l = l.With(o.Backend, o.settings)
		}
		if found, err := f.readWithTofu(ctx, l); err == nil {
			o.contents, o.Unread = found, nil
		}
	}
	return o
}

func (s *Search) add(orphans ...*Orphan) {
	for _, o := range orphans {
		if o != nil && (o.Unread != nil || !o.contents.isEmpty()) {
			if o.Resources, s.Orphans = o.contents.count(), append(s.Orphans, o); o.Unread != nil {
				o.Resources = -1
			}
		}
	}
}

// maxRevisions bounds how many commits are checked out to explain orphans.
const maxRevisions = 50

// searchHistory finds the stacks that had the orphans, and the states of those that left lately, wherever they lie.
func (f *Finder) searchHistory(ctx context.Context, search *Search) error {
	steps, err := f.removals(ctx, 0, "")
	seen := map[string]bool{}
	for i, step := range steps {
		mayExplain := slices.ContainsFunc(search.Orphans, func(o *Orphan) bool {
			return o.Stack == nil && slices.ContainsFunc(step.Changes, func(c git.Change) bool {
				return filepath.Base(c.Path) == config.StackFileName || strings.Contains(o.Location, filepath.Base(filepath.Dir(c.Path)))
			})
		})
		if i >= recentRevisions && !mayExplain || len(f.revisions) >= maxRevisions {
			continue
		}
		gone, err := f.goneSince(ctx, step.Before, func(dir string) bool { return !seen[dir] })
		if err != nil {
			return err
		}
		for _, s := range gone {
			if seen[s.Dir] = true; s.place.identities() == nil {
				continue
			}
			at := slices.IndexFunc(search.Orphans, func(o *Orphan) bool { return o.identity == s.place.Identity() })
			isLeft := !f.hasMoved(s) && f.judge(ctx, s)
			if at >= 0 && search.Orphans[at].Stack == nil {
				search.Orphans[at].Stack = s
			} else if at < 0 && isLeft && s.place.Files != nil {
				o := fileOrphan(s.place.Files[0])
				o.Stack = s
				search.add(o)
			} else if at < 0 && s.place.Files == nil && f.owners.byStore[s.place.store()].Location == nil {
				search.Gaps = append(search.Gaps, Gap{Place: s.place.String() + ", which only a removed stack used", Stacks: []string{s.Dir}})
			}
		}
	}
	return err
}

func (f *Finder) compareWithOwners(ctx context.Context, orphans []*Orphan) {
	if len(orphans) == 0 {
		return
	}
	others, _ := f.managersAmong(ctx, f.owners.stacks, func(string) bool { return false })
	for _, o := range orphans {
		o.IsCopy = len(o.contents.objects) > 0
		for _, object := range o.contents.objects {
			o.Manager, o.IsCopy = cmp.Or(o.Manager, others.of(object)), o.IsCopy && others.of(object) != ""
		}
		o.Successor = f.successor(ctx, o.contents, func(dir string) bool { return o.Stack == nil || f.isNew(o.Stack, dir) })
	}
}

// Adoption is the block of moves.hcl that gives an orphan to a stack, and the path of that file.
func (f *Finder) Adoption(ctx context.Context, o *Orphan, dir string) (move moves.Move, path string, err error) {
	at := slices.IndexFunc(f.owners.stacks, func(p placed) bool { return p.dir == dir })
	if at < 0 {
		return move, "", fmt.Errorf("there is no stack at %s. Write its code first", dir)
	}
	if o.Manager != "" {
		return move, "", fmt.Errorf("%s manages resources of %s too, and two stacks must not", o.Manager, o.Location)
	}
	stack := f.owners.stacks[at]
	if own, err := f.read(ctx, stack, true); err != nil {
		return move, "", fmt.Errorf("reading the state of %s: %w", dir, err)
	} else if !own.isEmpty() {
		return move, "", fmt.Errorf("%s has resources of its own. Adopt the state for a new stack, and then merge the two with `yuba move`", dir)
	}
	settings := maps.Clone(o.settings)
	if o.Backend == "local" && fsutil.Within(filepath.Dir(f.moves.Root), o.Location) {
		settings["path"] = cty.StringVal(fsutil.Rel(f.moves.Root, o.Location))
	}
	// The block can leave out the server and credentials only if they are the stack's own.
	if where, _ := listing.Split(o.identity); o.Backend != "local" && (stack.Location == nil || stack.With(o.Backend, settings).Identity() != o.identity) {
		return move, "", fmt.Errorf("%s does not use the server or workspace of this state, which is in %s. Write a from_state block by hand", dir, storeName(where))
	}
	name := fsutil.Rel(f.moves.Root, dir)
	move = moves.Move{From: moves.Endpoint{Stack: name}, To: moves.Endpoint{Stack: name}, ID: strings.ToLower(rand.Text()[:6]), FromState: moves.NewLocation(o.Backend, settings)}
	return move, filepath.Join(f.moves.Root, moves.FileName), nil
}
