package move

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/engine"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/split/carve"
	"github.com/yuba/yuba/internal/tofu"
)

// An input is text, so a value that comes to cross stacks needs its type and its secret parts restored.
// Only a plan of the code as it is shows those.

// identifier matches the id or arn of one resource, which is plain text in every provider.
var identifier = regexp.MustCompile(`^[a-z0-9]+_[\w-]+\.[\w-]+(\[(\d+|"[^"]*")\])?\.(id|arn)$`)

// learnValues gives a value like that of each export, as far as it can, and notes on the others.
func learnValues(ctx context.Context, dir string, exports []*carve.Export, options Options) (values map[string]cty.Value, notes []string) {
	values = map[string]cty.Value{}
	var asked []*carve.Export
	for _, export := range exports {
		if identifier.MatchString(export.Expr) {
			values[export.ID] = cty.StringVal("")
		} else {
			asked = append(asked, export)
		}
	}
	if len(asked) == 0 {
		return values, nil
	}
	if options.Progress != nil {
		options.Progress("Planning the stack as it is, for the types of the values that will cross stacks.")
	}
	seen, err := probe(ctx, options.Engine, dir, asked)
	var unknown []string
	for i, export := range asked {
		if err == nil && seen[i].IsWhollyKnown() {
			values[export.ID] = seen[i]
		} else {
			unknown = append(unknown, export.Origin)
		}
	}
	if len(unknown) == 0 {
		return values, nil
	}
	why := "it is not applied yet"
	if failure, ok := errors.AsType[*tofu.Failure](err); ok {
		why = "its plan failed: " + failure.Summary()
	} else if err != nil {
		why, _, _ = strings.Cut("its plan failed: "+err.Error(), "\n")
	}
	return values, []string{fmt.Sprintf("The stack did not show the type of %s, since %s. Such a value crosses as JSON, "+
		"so a set or list arrives as a tuple, and a map as an object.", strings.Join(unknown, ", "), strings.TrimRight(why, ". "))}
}

func probe(ctx context.Context, e *engine.Engine, dir string, exports []*carve.Export) ([]cty.Value, error) {
	request := engine.Request{Dir: dir, Command: "plan", Args: tofu.Args{"-refresh=false", "-lock=false"}, KeepJSON: true, NoMocks: true}
	made, err := e.PlanWithCode(ctx, request, carve.ProbeCode(exports))
	if err != nil {
		return nil, err
	}
	if made.Kind != plan.Exact {
		return nil, errors.New(made.Note)
	}
	return carve.ReadProbes(&made.Plan, len(exports))
}
