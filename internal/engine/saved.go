package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/tofu"
	"github.com/yuba/yuba/internal/workdir"
)

// planFiles lists where a plan is to be written. One that is not kept is written only if hooks may
// look for it, at the -out that `plan` would have.
func (s *Session) planFiles(hasAfterHooks bool) (files []string, err error) {
	args := s.args
	if !s.req.Keep && !hasAfterHooks {
		return nil, nil
	} else if !s.req.Keep && args.Value("out") == "" {
		args, err = s.configuredArgs("plan")
	}
	for _, name := range []string{args.Value("out"), s.req.PlanFile} {
		if name != "" {
			files = append(files, fsutil.Abs(s.WorkDir, name))
		}
	}
	return slices.Compact(files), err
}

// save comes ahead of the after-hooks, which may want to read the files.
func (s *Session) save(p *plan.Plan, files []string) (err error) {
	if s.req.Keep {
		return s.engine.keep(p, files, s.req)
	}
	for _, path := range files {
		// It may lie over the one that a person has reviewed.
		if err = s.restoreOnClose(path); err == nil {
			err = p.SaveForHooks(path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) keep(p *plan.Plan, files []string, req Request) (err error) {
	p.SavedAt = files
	for _, path := range files {
		err = errors.Join(err, p.Save(path))
	}
	if req.JSONFile != "" {
		err = errors.Join(err, p.SaveJSON(req.JSONFile, e.Secrets))
	}
	return err
}

// withoutTofu keeps a plan for which no session could be opened.
func (e *Engine) withoutTofu(ctx context.Context, req Request, p *plan.Plan) (*plan.Plan, error) {
	if !req.Keep {
		return p, nil
	}
	s := &Session{engine: e, req: req, WorkDir: req.Dir, args: req.Args}
	if s.Config, _ = e.load(ctx, req, e.Host(req)); s.Config != nil {
		s.WorkDir = s.Config.WorkingDir()
		_ = s.gatherArguments(ctx) // The plan has met any fault in them already.
	}
	files, _ := s.planFiles(false)
	p.DetailedExitCode = s.args.Has("detailed-exitcode")
	return p, e.keep(p, files, req)
}

// restoreOnClose leaves a file as it is now, or absent.
func (s *Session) restoreOnClose(path string) error {
	restore, err := workdir.Snapshot(path)
	if err == nil {
		s.onClose(restore)
	}
	return err
}

// PlanPath resolves a plan file's name as findFile does.
func (e *Engine) PlanPath(ctx context.Context, req Request, name string) (string, error) {
	stack, diags := e.load(ctx, req, e.Host(req))
	if diags.HasErrors() {
		return "", diags
	}
	s := &Session{engine: e, Config: stack, WorkDir: stack.WorkingDir()}
	return fsutil.Abs(s.WorkDir, s.findFile(name, false)), nil
}

// showSaved stands in for `show` of a saved plan that tofu cannot open, or whose secrets it would print.
func (e *Engine) showSaved(ctx context.Context, req Request) (shown bool, err error) {
	name := cmp.Or(req.Args.Value(""), req.Args.Value("plan"))
	if req.Command != "show" || name == "" {
		return false, nil
	}
	path, _ := e.PlanPath(ctx, req, name)
	p, _ := plan.Load(req.Dir, path)
	if p != nil && req.Label != "" && req.Args.Has("json") {
		if p.File != nil {
			p, err = e.readAlone(ctx, req, p)
		}
		if err == nil {
			_, err = orDiscard(req.Stdout).Write(p.Labelled(req.Label))
		}
		return true, err
	}
	// Tofu would leave out the moves too.
	if p == nil || p.Kind == plan.Exact && p.NeedsTofu() && (!p.HidesSecrets && !p.Rehearsed || tofu.GivesValues(req.Command, req.Args)) {
		return false, nil
	}
	if p.IsSealed() {
		if p, err = e.readAlone(ctx, req, p); err != nil {
			return true, err
		}
	}
	switch {
	case p.Kind == plan.Deferred:
		return true, fmt.Errorf("%s holds no plan: the stack was deferred, because %s", name, p.Note)
	case p.Kind == plan.Exact && p.NeedsTofu() && (p.Text == "" || strings.HasPrefix(p.Text, "{")): // With -json, the text is only a log.
		return true, fmt.Errorf("%s holds secrets that tofu would print. Pass -show-sensitive or -json to see them, or use --report when you plan", name)
	case p.Text == "":
		return true, fmt.Errorf("%s keeps nothing to show. Use --json-out-dir or --report when you plan", name)
	case req.Args.Has("json"):
		_, err = fmt.Fprintf(orDiscard(req.Stdout), "%s\n", p.JSON)
	default:
		_, err = fmt.Fprintln(orDiscard(req.Stdout), p.Text)
	}
	if p.Kind != plan.Exact {
		req.notef("This plan is not exact (%s), and is made again when it is applied.", p.Note)
	}
	return true, err
}

// readAlone opens a session only to have tofu read a saved plan.
func (e *Engine) readAlone(ctx context.Context, req Request, p *plan.Plan) (whole *plan.Plan, err error) {
	req.Command, req.Args = "show", req.Args.Only("var", "var-file")
	s, err := e.Open(ctx, req)
	if err != nil {
		return nil, err
	}
	defer s.closeInto(&err)
	return s.read(ctx, p)
}

// read gives a plan with all that tofu finds in its file. That, and not yuba's record, says what an exact plan does.
func (s *Session) read(ctx context.Context, p *plan.Plan) (_ *plan.Plan, err error) {
	var shown *tofu.Plan
	var document []byte
	if err = s.repeat(ctx, func() (err error) {
		shown, document, err = s.show(ctx, p.File, s.WorkDir)
		return err
	}); err == nil && p.IsSealed() {
		p, err = p.Unseal(shown)
	}
	if err != nil || p.Kind != plan.Exact {
		return p, err
	}
	whole := *p
	whole.Plan, whole.Counts, whole.HasChanges = *shown, tofu.Count(shown.Changes), p.HasChanges || shown.HasChanges()
	whole.Counts.Move += len(p.Moves)
	whole.JSON, whole.Changing = document, append(shown.ChangedOutputs(), p.Changing...)
	return &whole, nil
}
