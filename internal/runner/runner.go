// Package runner is what runs in a Job's pod: it fetches one stack, drives the engine, and reports.
package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"k8s.io/client-go/rest"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/engine"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/redact"
	"github.com/yuba/yuba/internal/rollout"
	"github.com/yuba/yuba/internal/run"
	"github.com/yuba/yuba/internal/runner/gateway"
	"github.com/yuba/yuba/internal/runner/protocol"
	"github.com/yuba/yuba/internal/runner/remote"
	"github.com/yuba/yuba/internal/tofu"
)

// Options say where a runner is.
type Options struct {
	Cluster             *rest.Config
	RequestDir, WorkDir string
	// StateAddress is where the state gateway listens. A saved plan records it, so it is the same in every pod.
	StateAddress string
	Env          proc.Env
	Log          io.Writer
}

// InPod gives the options of a runner that the controller started.
func InPod(env proc.Env, log io.Writer) (Options, error) {
	cluster, err := rest.InClusterConfig()
	return Options{cluster, protocol.RequestDir, protocol.WorkDir, "127.0.0.1:18429", env, log}, err
}

// ErrFailed is a failure that is in the log and the report already.
var ErrFailed = errors.New("the run failed")

const maxError = 3000

type runner struct {
	Options
	request protocol.Request
	api     *api
	report  protocol.Report
	engine  *engine.Engine
	worker  run.Worker
	secrets *redact.Set
	// applyLog takes the worker's standard output.
	applyLog tofu.ApplyLog
	// secretVariables are those whose values hold one of the secrets.
	secretVariables []string
	// stateWarning says how the state is not as the last apply left it.
	stateWarning string
	// extraEnv is what has been added to Env, which the scripts in other containers need too.
	extraEnv proc.Env
	// podEnv is Env as it was before any of that.
	podEnv proc.Env
	// upstream holds the plans of the dependencies that are yet to be applied, by folder.
	upstream map[string]*plan.Plan
	// root is the top of the source, dir the stack's folder, and tofuDir where tofu runs.
	root, dir, tofuDir string
	// usesSecret says that the state is in the Secret that the controller made.
	usesSecret bool
	gateway    *gateway.Gateway
	// routes lead to the gateways of that state and of those that moves link it to.
	routes *http.ServeMux
	served map[protocol.StateSecret]*servedState
	// unlocked says that the runner has broken the lock on that Secret.
	unlocked bool
	baseline stamps
	closers  []io.Closer
}

// Run carries out the mounted request. When ctx ends, tofu is interrupted and what it did is still saved.
func Run(ctx context.Context, options Options) error {
	r := &runner{Options: options, root: filepath.Join(options.WorkDir, "source"), extraEnv: proc.Env{}, podEnv: options.Env}
	r.Env = r.Env.With(map[string]string{"TF_IN_AUTOMATION": "1", "CHECKPOINT_DISABLE": "1"})
	encoded, err := os.ReadFile(filepath.Join(options.RequestDir, protocol.RequestKey))
	if err == nil {
		err = protocol.Decode(encoded, &r.request)
	}
	if err != nil {
		return fmt.Errorf("reading the request: %w", err)
	}
	signOut, err := r.signIn()
	if err != nil {
		return err
	}
	defer signOut()
	if r.api, err = newAPI(r.Cluster, &r.request); err != nil {
		return err
	}
	r.startEngine()
	defer r.close()
	r.report.Pod = r.Env[protocol.PodVariable]
	if err := r.api.send(ctx, &r.report, true); err != nil {
		return err
	}
	return r.finish(ctx, r.work(ctx))
}

func (r *runner) startEngine() {
	r.engine = engine.New(engine.Options{Env: r.Env, SecretsInEnv: true, TofuByNameOnly: r.request.Inputs.Policy != nil, BaseDir: r.root})
	r.secrets = r.engine.Secrets
	for _, secret := range r.request.Secrets {
		r.secrets.Add(secret)
	}
	r.secrets.Add(r.request.Token)
}

func (r *runner) close() {
	r.engine.Close()
	for _, closer := range r.closers {
		closer.Close()
	}
}

func (r *runner) work(ctx context.Context) error {
	if home := r.Env["HOME"]; home != "" {
		_ = os.MkdirAll(home, 0o700) // The user may have chosen one that is read-only.
	}
	source := ""
	if r.request.Inputs.Git != nil {
		source = r.request.Inputs.Git.URL
	}
	env, err := remote.Environment(filepath.Join(r.WorkDir, "git"), source, r.request.Credentials, r.Env)
	if err != nil {
		return err
	}
	r.export(env)
	switch r.request.Step {
	case protocol.StepDiscover:
		return r.discover(ctx)
	case protocol.StepPlan:
		return r.planStep(ctx)
	case protocol.StepApply:
		return r.applyStep(ctx)
	case protocol.StepCommand:
		return r.commandStep(ctx)
	}
	return fmt.Errorf("step %q is not known. Use the same image for the controller and its runners", r.request.Step)
}

// export sets variables for all that runs from now on. The engine shares r.Env.
func (r *runner) export(env proc.Env) {
	maps.Copy(r.Env, env)
	maps.Copy(r.extraEnv, env)
	for name, value := range env {
		if strings.HasPrefix(name, "GIT_") {
			// The library that fetches sources starts git in this process's own environment.
			os.Setenv(name, value)
		}
	}
}

func (r *runner) finish(ctx context.Context, failure error) error {
	r.report.Finished = true
	if failure != nil {
		text := r.describe(failure)
		r.report.Reason = v1alpha1.ReasonRunFailed
		if ctx.Err() != nil {
			r.report.Reason = v1alpha1.ReasonInterrupted
			text = "The pod was told to stop: it was evicted or deleted, or spec.timeout ran out. " + text
		} else if errors.Is(failure, rollout.ErrBeyondReview) {
			r.report.Reason, text = v1alpha1.ReasonBeyondReview, strings.TrimSuffix(text, "\nMake a new plan")
		} else if lock := lockIn(failure); lock.Who != "" {
			r.report.Reason, text = v1alpha1.ReasonStateLocked, r.secrets.String("The state is locked by "+lock.Who+" (lock "+lock.ID+").")
		}
		r.say("Failed. %s", text)
		r.report.Error = strings.ToValidUTF8(text[:min(len(text), maxError)], "")
	}
	if err := r.api.send(context.WithoutCancel(ctx), &r.report, false); err != nil {
		return errors.New(r.describe(err))
	}
	if failure != nil {
		return ErrFailed
	}
	return nil
}

// describe spells an error for people who know the source but not the pod.
func (r *runner) describe(err error) string {
	text := err.Error()
	if diags, ok := errors.AsType[hcl.Diagnostics](err); ok && len(diags) > 1 {
		for _, diag := range diags[1:] {
			text += "\n" + diag.Error()
		}
	}
	if r.usesSecret {
		text = strings.ReplaceAll(text, r.gatewayURL(), "")
	} else if strings.Contains(text, "is forbidden: User \"system:serviceaccount:") && strings.Contains(text, "workspaces") {
		text += "\nA runner may use only the state Secret that spec.backend names. Give the same secret_suffix there, or a service account of your own."
	}
	return r.secrets.Diff(strings.ReplaceAll(text, r.root+"/", ""))
}

func (r *runner) say(format string, args ...any) {
	fmt.Fprintln(r.Log, r.secrets.String("yuba: "+fmt.Sprintf(format, args...)))
}
