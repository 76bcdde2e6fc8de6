package move

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/yuba/yuba/internal/addr"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/moves"
	"github.com/yuba/yuba/internal/split/carve"
	"github.com/yuba/yuba/internal/stackfile"
)

// Request is what the command line asks for.
type Request struct {
	// Dir is where the command was given. From and To are absolute folders.
	Dir, From, To string
	// Take picks blocks. Without it the whole stack moves, and Merge says that it joins another.
	Take  []addr.Pattern
	Merge bool
	// As is the new address of the one block that moves, or zero.
	As addr.Block
}

// ParseRequest reads the arguments of `yuba move`: one or more sources, and a destination.
func ParseRequest(dir string, args []string) (Request, error) {
	r := Request{Dir: dir}
	if len(args) < 2 {
		return r, errors.New("say what moves and where to, as in: yuba move live/web:aws_db_instance.main live/db")
	}
	sources := args[:len(args)-1]
	for _, source := range sources {
		folder, address, hasAddress := strings.Cut(source, ":")
		from := fsutil.Real(fsutil.Abs(dir, folder))
		switch {
		case len(sources) > 1 && (!hasAddress || address == "*" || r.From != "" && r.From != from):
			return r, errors.New("several sources must be addresses in one stack. Put STACK:* and patterns in quotes, so that the shell leaves them alone")
		case address == "*":
			r.Merge = true
		case strings.Contains(address, "["):
			return r, fmt.Errorf("%s names one instance, and all of a block's instances move together. Leave out the key in brackets", address)
		case hasAddress:
			pattern, err := addr.ParsePattern(address)
			if err != nil {
				return r, fmt.Errorf("%s: %w", source, err)
			}
			r.Take = append(r.Take, pattern)
		}
		r.From = from
	}
	folder, address, hasAddress := strings.Cut(args[len(args)-1], ":")
	r.To = fsutil.Real(fsutil.Abs(dir, folder))
	if hasAddress && len(r.Take) != 1 {
		return r, fmt.Errorf("only one resource or module can move to the address %s. Leave it out, and all keep their own", address)
	} else if hasAddress {
		var err error
		if r.As, err = addr.ParseBlock(address); err != nil {
			return r, fmt.Errorf("%s: %w", args[len(args)-1], err)
		}
	}
	return r, nil
}

// root is the folder of moves.hcl, once the two sides have been found to lie in it.
func (r Request) root() (string, error) {
	name := func(path string) string { return fsutil.Rel(r.Dir, path) }
	root := moves.RootOf(filepath.Dir(r.From))
	if fsutil.RepoRoot(r.From) == r.From {
		root = r.From
	} else if root == "" {
		root = carve.CommonDir(r.Dir, r.From, r.To)
		for dir := root; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if fsutil.Exists(filepath.Join(dir, "root.hcl")) {
				root = dir
			}
		}
	}
	switch owner := stackfile.OwnerOf(r.To); {
	case !fsutil.IsDir(r.From):
		return "", fmt.Errorf("there is no folder %s", name(r.From))
	case r.From == r.To && len(r.Take) > 0:
		return "", errors.New("both sides are in one stack. For that, write tofu's own moved block in its code")
	case r.From == r.To:
		return "", errors.New("both sides are the same folder")
	case !fsutil.Within(root, r.To) || fsutil.RepoRoot(r.To) != fsutil.RepoRoot(r.From):
		return "", fmt.Errorf("%s is outside the repository of %s, so no %s can name both", name(r.To), name(r.From), moves.FileName)
	case owner != "" || strings.Contains(r.To+"/", "/"+generatedStacks+"/"):
		return "", fmt.Errorf("%s is generated from a stack file. Choose another folder", name(r.To))
	case strings.Contains("/"+fsutil.Rel(root, r.To), "/.") && r.To != root:
		return "", fmt.Errorf("%s is hidden, so no stack would be found there. Choose another folder", name(r.To))
	}
	return root, nil
}
