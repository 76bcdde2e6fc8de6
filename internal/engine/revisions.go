package engine

import (
	"strings"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/git"
)

// revision is an earlier commit whose stacks run beside those of the checkout.
type revision struct {
	*git.Revision
	// present gives the checkout's stack that a folder of the checkout has become, or "".
	present func(dir string) string
}

// UseRevision lets the stacks of an earlier commit run. They read the outputs of those that present finds from the checkout.
func (e *Engine) UseRevision(rev *git.Revision, present func(dir string) string) {
	e.revisions.Store(rev.Scratch, revision{rev, present})
}

// revisionOf gives the revision that holds a folder, if one does.
func (e *Engine) revisionOf(dir string) (found revision, ok bool) {
	for scratch, rev := range e.revisions.Range {
		if fsutil.Within(scratch.(string), dir) {
			return rev.(revision), true
		}
	}
	return found, false
}

// presentDir is the folder from which a dependency's outputs are read.
func (e *Engine) presentDir(dir string) string {
	if rev, ok := e.revisionOf(dir); ok && rev.present(rev.Back(dir)) != "" {
		return rev.present(rev.Back(dir))
	}
	return dir
}

// InCheckout respells the paths of revisions in a text as those of the checkout.
func (e *Engine) InCheckout(text string) string {
	for scratch := range e.revisions.Range {
		text = strings.ReplaceAll(text, scratch.(string), "")
	}
	return text
}
