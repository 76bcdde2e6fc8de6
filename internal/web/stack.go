package web

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/operator"
	"github.com/yuba/yuba/internal/operator/manage"
)

const (
	maxShownLog    = 128 << 10
	maxShownOutput = 4 << 10
)

type stackView struct {
	controls
	Stack *v1alpha1.Stack
	Git   v1alpha1.GitSource
	Needs []string
	// Review leads to the plan that waits.
	Review  string
	History portion[*row]
	Log     *runLog
	Outputs map[string]string
	// HistoryHidden and OutputsHidden are set for someone who may not read those.
	HistoryHidden, OutputsHidden bool
}

func stackPage(ctx context.Context, v visit) (page, error) {
	stack, err := v.yuba.Stacks(v.namespace).Get(ctx, v.name, metav1.GetOptions{})
	if err != nil {
		return page{}, err
	}
	shown := stackView{Stack: stack}
	if shown.controls, err = v.controls(ctx, v.withinChange(ctx, stackRow(stack))); err != nil {
		return page{}, err
	}
	shown.Needs = shown.needs
	if git := stack.Spec.Source.Git; git != nil {
		shown.Git = withoutUser(*git)
	}
	history, err := v.history(ctx, stack)
	if shown.HistoryHidden = apierrors.IsForbidden(err); err != nil && !shown.HistoryHidden {
		return page{}, err
	}
	if shown.History = portionOf(v, "runs", 10, history); len(history) > 0 {
		newest := history[0]
		if shown.Log = v.logOf(ctx, newest); newest.State == waiting && newest.change != "" {
			shown.Review = linkTo(changes, v.namespace, newest.change)
		} else if newest.State == waiting {
			shown.Review = newest.Link()
		}
	}
	if shown.Outputs, shown.OutputsHidden, err = v.outputs(ctx, stack); err != nil {
		return page{}, err
	}
	// Runs are not watched, and may be a step behind their Stack or ahead of it.
	poll := shown.State == running || slices.ContainsFunc(history, underWay)
	return page{template: "stack", poll: poll, Title: stack.Name, Trail: shown.trail(), Data: shown}, nil
}

// withinChange leaves a row as it is for someone who may not read its Change.
func (v visit) withinChange(ctx context.Context, r *row) *row {
	if name := r.waitsWith(); name != "" {
		if change, err := v.yuba.Changes(v.namespace).Get(ctx, name, metav1.GetOptions{}); err == nil {
			return r.within(changeRow(change))
		}
	}
	return r
}

func underWay(run *row) bool { return run.State == running || run.State == pending }

func (v visit) history(ctx context.Context, stack *v1alpha1.Stack) (rows []*row, err error) {
	list, err := v.yuba.Runs(v.namespace).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("spec.stack", stack.Name).String(), LabelSelector: v1alpha1.LabelStackUID + "=" + string(stack.UID),
	})
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		rows = append(rows, v.withinChange(ctx, rowOf(&list.Items[i])))
	}
	slices.SortFunc(rows, newestFirst)
	return rows, nil
}

// outputs are those in the controller's Secret, for someone who may read it, and otherwise those in the status.
// A sensitive one has an empty text.
func (v visit) outputs(ctx context.Context, stack *v1alpha1.Stack) (texts map[string]string, hidden bool, err error) {
	texts = map[string]string{}
	for name, value := range stack.Status.Outputs {
		texts[name] = indent(value.Raw)
	}
	remembered, err := operator.Outputs(ctx, v.core.CoreV1(), stack)
	if apierrors.IsForbidden(err) {
		return texts, stack.Spec.Outputs == nil || !stack.Spec.Outputs.ToStatus, nil
	}
	for name, value := range remembered {
		if texts[name] = ""; value != nil {
			texts[name] = indent(value)
		}
	}
	return texts, false, err
}

func indent(encoded []byte) string {
	var value any
	var text bytes.Buffer
	decoder, encoder := json.NewDecoder(bytes.NewReader(encoded)), json.NewEncoder(&text)
	decoder.UseNumber()
	encoder.SetEscapeHTML(false) // The template does.
	encoder.SetIndent("", "  ")
	if decoder.Decode(&value) != nil || encoder.Encode(value) != nil || text.Len() > maxShownOutput {
		return fmt.Sprintf("(%d bytes, too long to show)", len(encoded))
	}
	return string(bytes.TrimSpace(text.Bytes()))
}

// A runLog keeps the end of what is written to it.
type runLog struct {
	Run  *row
	text []byte
	Cut  bool
	// Note says why there is no log, or no more of it.
	Note string
}

func (l *runLog) Write(text []byte) (int, error) {
	if l.text = append(l.text, text...); len(l.text) > maxShownLog {
		l.text, l.Cut = l.text[len(l.text)-maxShownLog:], true
	}
	return len(text), nil
}

// Text starts at a whole line, if it has one.
func (l *runLog) Text() string {
	if _, rest, found := bytes.Cut(l.text, []byte("\n")); l.Cut && found && len(rest) > 0 {
		return string(rest)
	}
	return string(l.text)
}

func (v visit) logOf(ctx context.Context, run *row) *runLog {
	log := &runLog{Run: run}
	switch err := v.manage.Logs(ctx, manage.Target{Kind: manage.KindRun, Namespace: run.Namespace, Name: run.Name}, false, log); {
	case apierrors.IsForbidden(err):
		log.Note = "You may not read the logs of pods in this namespace."
	case err != nil:
		log.Note = err.Error()
	}
	return log
}

func wholeLog(w http.ResponseWriter, v visit) error {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	out := &notingWriter{ResponseWriter: w}
	err := v.manage.Logs(v.request.Context(), manage.Target{Kind: manage.KindRun, Namespace: v.namespace, Name: v.name}, false, out)
	if err != nil && out.used {
		fmt.Fprintf(w, "\nThe log breaks off here: %v\n", err)
		return nil
	}
	return err
}

type notingWriter struct {
	http.ResponseWriter
	used bool
}

func (w *notingWriter) Write(text []byte) (int, error) {
	w.used = true
	return w.ResponseWriter.Write(text)
}
