package git

import (
	"context"
	"strings"

	"github.com/yuba/yuba/internal/proc"
)

// FilesMentioning lists the tracked text files that hold a text as whole words, from the top of the checkout.
func (r *Repo) FilesMentioning(ctx context.Context, text string) ([]string, error) {
	output, err := r.command("grep", "-z", "-l", "-I", "-w", "-F", "-e", text).Output(ctx)
	// Status 1 says that there is none.
	if err != nil && proc.ExitCode(err) != 1 {
		return nil, err
	}
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == 0 }), nil
}
