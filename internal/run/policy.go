package run

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/tofu"
)

// Policy is the commands that every plan with changes must pass.
type Policy struct {
	Commands []string
	Env      proc.Env
	// Dir, if set, gives the folder in which they start for one plan.
	Dir func() (string, error)
}

// maxPolicyOutput is how much of what a command printed goes into reports.
const maxPolicyOutput = 16 << 10

// judge returns what the commands have against a plan. One that cannot run denies.
func (p Policy) judge(ctx context.Context, stack string, judged *plan.Plan) (denial error) {
	if len(p.Commands) == 0 || !judged.HasChanges || judged.Kind == plan.Deferred {
		return nil
	}
	var document map[string]any
	if err := tofu.DecodeJSON(judged.JSON, &document); err != nil {
		return errors.New("the saved plan cannot be read before its dependencies are applied, so no policy can check it. Make a new plan")
	}
	// A policy gets the sensitive values, and may well quote one.
	sensitive := tofu.DropSensitive(document)
	dir := ""
	if p.Dir != nil {
		if dir, denial = p.Dir(); denial != nil {
			return denial
		}
	}
	for _, command := range p.Commands {
		var output bytes.Buffer
		err := proc.Cmd{
			Path: "/bin/sh", Args: []string{"-c", command}, Dir: dir, Env: p.Env.With(proc.Env{"YUBA_STACK": stack}),
			Stdin: bytes.NewReader(judged.Labelled(stack)), Stdout: &output, Stderr: &output,
		}.Run(ctx)
		if err == nil {
			continue
		}
		said := strings.TrimSpace(sensitive.String(tofu.Plain(output.String())))
		if len(said) > maxPolicyOutput {
			said = strings.ToValidUTF8(said[:maxPolicyOutput], "") + "\nThe rest is left out."
		}
		if said == "" {
			said = fmt.Sprintf("It printed nothing (%v).", err)
		}
		denial = errors.Join(denial, fmt.Errorf("denied by `%s`: %s", command, said))
	}
	return denial
}
