package view

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/rollout"
	"github.com/yuba/yuba/internal/run"
	"github.com/yuba/yuba/internal/tofu"
)

// Terminal shows a run as it happens. Results go to standard output, and progress to standard error.
type Terminal struct {
	Style
	Command string
	// Single shows one stack as tofu would. Raw keeps standard output to tofu's own, for a project too.
	Single, Raw bool
	// Quiet leaves out progress and the closing table.
	Quiet bool
	// Removed and EarlyDestroys, which may be nil, are the job's.
	Removed       []run.Removed
	EarlyDestroys func([]*rollout.Result) []run.EarlyDestroy

	mu     sync.Mutex
	screen screen
	began  time.Time
	phase  rollout.Phase
	// unprinted are the stacks whose collected output is still to come, in run order.
	unprinted   []string
	stacks      map[string]*stackView
	running     []*stackView
	total, done int
	stop        chan struct{}
	// changedByInit holds the stacks by each line that their init printed.
	changedByInit map[string][]string
}

type stackView struct {
	name     string
	began    time.Time
	finished bool
	// silent marks the apply of an empty plan, and the outputs that end any other.
	silent    bool
	latest    string
	collected bytes.Buffer
	streams   []*lineWriter
}

// Attach names the streams. Live redraws progress in place, for a person's terminal.
func (t *Terminal) Attach(out io.Writer, err *os.File, live bool) {
	t.screen, t.began = screen{out: out, err: err, live: live && !t.Single && !t.Quiet}, time.Now()
}

// Notice prints a line of yuba's own.
func (t *Terminal) Notice(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.screen.print(t.screen.err, text+"\n")
}

// Begin implements run.Observer.
func (t *Terminal) Begin(phase rollout.Phase, dirs []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.phase, t.unprinted, t.total, t.done = phase, slices.Clone(dirs), len(dirs), 0
	t.stacks, t.stop = map[string]*stackView{}, make(chan struct{})
	for _, dir := range dirs {
		t.stacks[dir] = &stackView{name: t.name(dir)}
	}
	if t.screen.live {
		go t.animate(t.stop)
	} else if !t.Single && !t.Quiet && len(dirs) > 0 {
		t.screen.print(t.screen.err, fmt.Sprintf("%s %s\n", t.activity(), stacks(len(dirs))))
	}
}

func (t *Terminal) activity() string {
	if t.phase == rollout.Running {
		return "Running " + t.Command + " in"
	}
	return string(t.phase)
}

// End implements run.Observer.
func (t *Terminal) End() {
	t.mu.Lock()
	defer t.mu.Unlock()
	close(t.stop)
	t.screen.clear()
}

func (t *Terminal) animate(stop <-chan struct{}) {
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for range ticker.C {
		t.mu.Lock()
		select {
		case <-stop:
			t.mu.Unlock()
			return
		default:
			t.screen.draw(t.status())
			t.mu.Unlock()
		}
	}
}

func (t *Terminal) status() []string {
	width, height := t.screen.size()
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	elapsed := time.Since(t.began)
	head := fmt.Sprintf("%c %s %s: %d done, %d running, %s", spinner[int(elapsed/(100*time.Millisecond))%len(spinner)],
		t.activity(), stacks(t.total), t.done, len(t.running), seconds(elapsed))
	lines := []string{"", t.paint(bold, fit(head, width))}
	nameWidth := 0
	for _, stack := range t.running {
		nameWidth = max(nameWidth, len(stack.name))
	}
	for _, stack := range t.running[:min(len(t.running), max(0, height/2-2))] {
		lines = append(lines, t.paint(dim, fit(fmt.Sprintf("  %s %6s  %s", pad(stack.name, nameWidth), seconds(time.Since(stack.began)), stack.latest), width)))
	}
	return lines
}

// Start implements run.Observer.
func (t *Terminal) Start(dir string) (stdout, stderr io.Writer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	stack := t.stacks[dir]
	stack.began, t.running = time.Now(), append(t.running, stack)
	if t.Single {
		return t.screen.out, t.screen.err
	}
	stack.streams = []*lineWriter{
		{mu: &t.mu, line: func(line string) { t.tofuSaid(stack, line) }},
		{mu: &t.mu, line: func(line string) { t.screen.print(t.screen.err, t.prefixed(stack, line)) }},
	}
	return stack.streams[0], stack.streams[1]
}

func (t *Terminal) prefixed(stack *stackView, line string) string {
	return t.paint(dim, "["+stack.name+"]") + " " + strings.TrimSuffix(line, "\n") + "\n"
}

// tofuSaid places one line of tofu's standard output.
func (t *Terminal) tofuSaid(stack *stackView, line string) {
	plain := strings.TrimSpace(tofu.Plain(line))
	switch {
	case t.phase == rollout.Running:
		stack.collected.WriteString(line)
	case t.Raw:
		t.screen.print(t.screen.out, line)
	case tofu.EndsApply(plain):
		stack.silent = true
	case stack.silent || plain == "":
	case t.screen.live && tofu.IsApplyProgress(plain):
		stack.latest = plain
	default:
		t.screen.print(t.screen.out, t.prefixed(stack, line))
	}
}

// Planned implements run.Observer.
func (t *Terminal) Planned(p *plan.Plan) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.showPlan(p, t.screen.print)
}

func (t *Terminal) showPlan(p *plan.Plan, print func(io.Writer, string)) {
	note := ""
	if word := qualifier(p); word != "" {
		note = t.paint(purple, fmt.Sprintf("This plan is %s (%s).", word, t.clean(p.Note))) + "\n"
	}
	switch {
	case p.Kind == plan.Deferred:
	case t.Single || t.Raw:
		print(t.screen.out, t.hide(p.Text))
		print(t.screen.err, note)
		if t.phase == rollout.Applying && p.HasChanges && !t.Raw {
			print(t.screen.out, "\n")
		}
	case p.HasChanges:
		diff := tofu.Diff(p.Text)
		if p.Text == "" {
			diff = "Plan: " + countsText(p.Counts, false) + ". The rest is encrypted."
		} else if len(p.Changes) == 0 && p.Kind == plan.Mocked && tofu.SaysNoChanges(diff) {
			diff = "Nothing differs with the mocks, which says nothing of the real outputs."
		}
		print(t.screen.out, t.heading(t.name(p.Dir), bold)+note+"\n"+t.hide(diff)+t.reset()+"\n")
	}
}

func (t *Terminal) reset() string {
	if t.Color {
		return "\x1b[0m"
	}
	return ""
}

func (t *Terminal) heading(title string, c colour) string {
	width, _ := t.screen.size()
	return "\n" + t.paint(c, "── "+title+" "+strings.Repeat("─", max(2, min(width, 80)-len([]rune(title))-5))) + "\n"
}

// Finish implements run.Observer.
func (t *Terminal) Finish(result *rollout.Result) {
	t.mu.Lock()
	defer t.mu.Unlock()
	stack := t.stacks[result.Dir]
	for _, stream := range stack.streams {
		stream.flush()
	}
	stack.finished = true
	t.done++
	t.running = slices.DeleteFunc(t.running, func(other *stackView) bool { return other == stack })
	for ; len(t.unprinted) > 0 && t.stacks[t.unprinted[0]].finished; t.unprinted = t.unprinted[1:] {
		t.printCollected(t.stacks[t.unprinted[0]])
	}
	quiet := result.Status == rollout.NoChanges || result.Status == rollout.Skipped || t.phase == rollout.Checking && result.Status != rollout.Failed
	if t.Single || t.Quiet || quiet || stack.began.IsZero() || t.screen.live && result.Status == rollout.Changes {
		return
	}
	line := t.paint(statusColour(result.Status), outcome(result, t.Command))
	if result.Reason != "" {
		line += ": " + t.clean(result.Reason)
	}
	t.screen.print(t.screen.err, t.prefixed(stack, line+t.paint(dim, fmt.Sprintf(" (%s, %d of %d)", seconds(result.Duration), t.done, t.total))))
}

// printCollected keeps the output of commands such as `output` whole, and in run order.
func (t *Terminal) printCollected(stack *stackView) {
	text := stack.collected.String()
	switch {
	case strings.TrimSpace(tofu.Plain(text)) == "":
		return
	case t.Raw:
		t.screen.print(t.screen.err, t.heading(stack.name, bold))
	case t.Command == "init":
		if t.changedByInit == nil {
			t.changedByInit = map[string][]string{}
		}
		for line := range strings.SplitSeq(strings.TrimSpace(text), "\n") {
			t.changedByInit[line] = append(t.changedByInit[line], stack.name)
		}
		return
	case t.Command == "validate" && len(tofu.Titles(text, "Warning")) == 0:
		return
	default:
		t.screen.print(t.screen.out, t.heading(stack.name, bold))
	}
	t.screen.print(t.screen.out, strings.TrimSuffix(text, "\n")+"\n")
}

// Exceeded implements run.Observer.
func (t *Terminal) Exceeded(p *plan.Plan, differences []string, ask func()) {
	t.mu.Lock()
	t.screen.hold()
	t.showPlan(p, func(to io.Writer, text string) { _, _ = io.WriteString(to, text) })
	fmt.Fprintf(t.screen.err, "\n%s\n  %s\n", t.paint(yellow, "With its real inputs, "+t.name(p.Dir)+" goes beyond what was reviewed:"), t.hide(strings.Join(differences, "\n  ")))
	fmt.Fprint(t.screen.err, t.destroys([]*rollout.Result{{Dir: p.Dir, Status: rollout.Changes, Changes: p.Changes}}))
	t.mu.Unlock()
	ask()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.screen.release()
}

// lineWriter hands whole lines to a function, under the terminal's lock.
type lineWriter struct {
	mu      *sync.Mutex
	line    func(string)
	pending []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pending = append(w.pending, data...)
	end := bytes.LastIndexByte(w.pending, '\n') + 1
	for line := range strings.Lines(string(w.pending[:end])) {
		w.line(line)
	}
	w.pending = w.pending[end:]
	return len(data), nil
}

func (w *lineWriter) flush() {
	if len(w.pending) > 0 {
		w.line(string(w.pending))
	}
}
