package split

import (
	"context"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/yuba/yuba/internal/cutover"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/plural"
	"github.com/yuba/yuba/internal/split/carve"
)

const shownDetails = 12

func table(w io.Writer, rows [][]string) {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	columns.Flush()
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(w, strings.TrimRight(line, " \n"))
	}
}

func indented(text string) string {
	return "  " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  ")
}

// needs names what a stack comes after.
func (s *Splitter) needs(code *carve.Result, dir string) string {
	var names []string
	for _, stack := range code.Stacks {
		for _, need := range stack.Needs {
			if stack.Dir == dir && need == s.options.Dir {
				names = append(names, "what is left")
			} else if stack.Dir == dir {
				names = append(names, filepath.Base(need))
			}
		}
	}
	if len(names) > 4 {
		names = append(names[:3], fmt.Sprintf("%d more", len(names)-3))
	}
	return strings.Join(names, ", ")
}

// PrintCode describes the code of a split.
func (s *Splitter) PrintCode(w io.Writer, code *carve.Result) {
	rows := [][]string{{"STACK", "BLOCKS", "AFTER"}}
	for _, stack := range code.Stacks {
		rows = append(rows, []string{s.rel(stack.Dir), fmt.Sprint(len(stack.Taken)), s.needs(code, stack.Dir)})
	}
	table(w, rows)
	s.printRemarks(w, code)
}

func (s *Splitter) printRemarks(w io.Writer, code *carve.Result) {
	var changed []string
	for _, path := range slices.Sorted(maps.Keys(code.Edited)) {
		changed = append(changed, s.rel(path))
	}
	fmt.Fprintf(w, "\nBesides the stacks' own files, this changes:%s", some(changed))
	if len(code.Notes) > 0 {
		fmt.Fprintf(w, "\nNotes:\n%s\n", indented(strings.Join(code.Notes, "\n")))
	}
	if len(code.Hidden) > 0 {
		fmt.Fprintf(w, "\nSeveral stacks spell these out, so nothing orders them. A share block in %s makes one a reference:\n", carve.MapFile)
	}
	for _, literal := range code.Hidden {
		var lines []string
		for _, stack := range slices.Sorted(maps.Keys(literal.Places)) {
			lines = append(lines, stack+": "+strings.Join(literal.Places[stack], ", "))
		}
		fmt.Fprintf(w, "%s\n", indented(literal.Text+some(lines)))
	}
}

// PrintProof reports each stack's verdict, and why.
func (s *Splitter) PrintProof(w io.Writer, proof *Proof) {
	rows := [][]string{{"STACK", "RESOURCES", "PROOF", "AFTER"}}
	for _, f := range proof.Findings {
		rows = append(rows, []string{s.describe(f.Dir), fmt.Sprint(f.Objects), string(f.Verdict), s.needs(proof.Code, f.Dir)})
	}
	table(w, rows)
	for _, f := range proof.Findings {
		if len(f.Details) > 0 {
			fmt.Fprintf(w, "\n%s: %s\n%s\n", s.describe(f.Dir), f.Verdict, indented(s.rehearsing.Secrets.String(strings.Join(f.Details[:min(len(f.Details), shownDetails)], "\n"))))
		}
		if len(f.Details) > shownDetails {
			fmt.Fprintf(w, "  and %d more\n", len(f.Details)-shownDetails)
		}
	}
	s.printRemarks(w, proof.Code)
	if proof.Holds() {
		fmt.Fprintf(w, "\nProven: %s, each with exactly one owner. Plans, module inputs, providers, lifecycles and encryption are as before.\n", plural.Count(proof.Objects, "resource"))
		return
	}
	remedy := "Do as each finding says"
	for _, f := range proof.Findings {
		if f.Verdict == Different {
			remedy = "Change the code so that it does not depend on where it is"
		}
	}
	fmt.Fprintf(w, "\nNot proven. %s, or leave those stacks out with --only.\n", remedy)
}

// PrintStatus says how far the split has come. It reads no state.
func (s *Splitter) PrintStatus(ctx context.Context, w io.Writer) error {
	j, err := readJournal(s.options.Dir)
	if err != nil {
		return err
	}
	var rows [][]string
	recorded := map[string]bool{}
	for _, r := range j.Rounds {
		status := "split off " + r.Time.Local().Format("2006-01-02 15:04")
		if r.Phase != cutover.Done {
			status = "interrupted while " + string(r.Phase)
		}
		for _, stack := range r.Stacks {
			rows, recorded[stack.Name] = append(rows, []string{stack.Dir, status}), true
		}
		if r.Retired {
			rows = append(rows, []string{"what was left", strings.Replace(status, "split off", "retired", 1)})
		}
	}
	if len(j.Rounds) == 0 || j.unfinished() == nil && fsutil.Exists(filepath.Join(s.options.Dir, carve.MapFile)) {
		waiting, err := s.unrecorded(ctx, recorded)
		if err != nil {
			return err
		}
		rows = append(rows, waiting...)
	}
	table(w, append([][]string{{"STACK", "STATUS"}}, rows...))
	if len(j.Rounds) > 0 {
		fmt.Fprintf(w, "\nThe state from before the first split is in %s.\n", j.Rounds[0].Backup)
	}
	return s.checkSettled()
}

func (s *Splitter) unrecorded(ctx context.Context, recorded map[string]bool) (rows [][]string, err error) {
	plan, err := s.readMap()
	if err != nil {
		return nil, err
	}
	source, err := s.loadStatically(ctx, s.options.Dir)
	if err != nil {
		return nil, err
	}
	for _, stack := range plan.Stacks {
		status := "to do"
		if source.Exists(stack.Name) {
			status = "exists, but was not split off in this checkout"
		}
		if !recorded[stack.Name] {
			rows = append(rows, []string{s.rel(source.StackDir(stack.Name)), status})
		}
	}
	return rows, nil
}
