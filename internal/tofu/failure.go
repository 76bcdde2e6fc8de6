package tofu

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/yuba/yuba/internal/proc"
)

// Failure is a tofu command that failed.
type Failure struct {
	Command string
	Exit    *proc.ExitError
	// Output is tofu's own account, with secrets hidden. Log is what it wrote before that, and was shown already.
	Output, Log string
	// Began says that tofu may have done something.
	Began bool
	// Unsaved says that the backend did not take the state.
	Unsaved bool
	// UnsavedFile is for whoever finds the file that holds that state.
	UnsavedFile string
	// Crashed says that tofu or a provider was killed or panicked, so the state may lack what it did.
	Crashed bool
	// LastState is the state that tofu printed because it could write it nowhere.
	LastState []byte
	// Progress is how far an apply came.
	Progress Progress
	// messages are the errors, each from its title on, unwrapped and with nothing hidden.
	messages []string
}

func (f *Failure) Error() string {
	if output := strings.TrimSpace(Plain(f.Output)); output != "" {
		return output
	}
	return fmt.Sprintf("%s: %v", f.Command, f.Exit)
}

func (f *Failure) Unwrap() error { return f.Exit }

// Unsafe reports whether the state may lack something that exists. Going on could then create it twice.
func (f *Failure) Unsafe() bool { return f.Unsaved || f.Crashed }

// Final reports whether no rule may retry or ignore the failure: it is unsafe, or somebody told tofu to stop.
func (f *Failure) Final() bool {
	return f.Unsafe() || f.has(titled("execution halted", "operation canceled", "Operation cancelled"))
}

// readErrors fills in what tofu's error text tells.
func (f *Failure) readErrors(text string) {
	for line := range strings.Lines(Plain(text)) {
		line = strings.TrimPrefix(line, "│ ")
		if title, starts := strings.CutPrefix(line, "Error: "); starts {
			f.messages = append(f.messages, title)
		} else if last := len(f.messages) - 1; last >= 0 && len(f.messages[last]) < maxMessageBytes {
			f.messages[last] += line
		}
	}
	for i, message := range f.messages {
		f.messages[i] = flowed(message)
	}
	f.Unsaved = f.LastState != nil || f.has(titled("Failed to save state", "Failed to persist state", "Failed to serialize state", "Failed to create local state file"))
	// A wrapper may turn any status into 1, but a tofu that is killed explains nothing.
	f.Crashed = f.Exit.Code < 0 || f.Exit.Code > 128 || strings.Contains(text, " CRASH !!!") || strings.Contains(text, "Two interrupts received") ||
		f.Progress.watched && f.Began && (len(f.messages) == 0 || f.has(titled("Plugin did not respond", "Plugin error", "Request cancelled")))
}

const maxMessageBytes = 16 << 10

func (f *Failure) has(matches func(message string) bool) bool {
	return slices.ContainsFunc(f.messages, matches)
}

func (f *Failure) only(matches func(message string) bool) bool {
	return len(f.messages) > 0 && !f.has(func(message string) bool { return !matches(message) })
}

func titled(titles ...string) func(string) bool {
	return func(message string) bool {
		return slices.ContainsFunc(titles, func(title string) bool { return strings.HasPrefix(message, title) })
	}
}

func saying(phrases ...string) func(string) bool {
	return func(message string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(message, phrase) })
	}
}

// NeedsInit recognises the errors by which tofu stops, before it does anything, for want of an init.
func (f *Failure) NeedsInit() bool {
	if f.Progress.reachedObject {
		return false // The error is that of a tofu which a provisioner ran. A warning or a shim's banner does not count.
	}
	if f.has(saying("does not match any of the checksums")) {
		return false // Somebody changed a provider, which a quiet reinstallation would hide.
	}
	return f.has(saying("there is no package for", "unavailable provider")) || f.has(titled(
		"Backend initialization required", "Module not installed", "Module source has changed", "Module version requirements have changed",
		"Inconsistent dependency lock file", "Required plugins are not installed", "Missing required provider",
		"Cloud backend initialization required", "Unreadable module directory"))
}

// OfCode reports whether an error is about a file of code, or about a module or provider that cannot be had.
func (f *Failure) OfCode() bool {
	return !f.NeedsMigration() && f.has(regexp.MustCompile(`(?i)^[^.]*\b(modules?|providers?)\b| on \S+ line \d+`).MatchString)
}

// Stale reports whether tofu refused a plan's file, because someone has changed the state since.
func (f *Failure) Stale() bool {
	return f.has(titled("Saved plan is stale", "Saved plan does not match the given state"))
}

// Throttling matches how the common APIs ask for fewer requests.
const Throttling = `(?i)too ?many ?requests|\bThrottling(Exception)?\b|RequestLimitExceeded|\bRate exceeded|\bSlowDown\b|rate ?limit ?exceeded`

// Throttled reports whether an API asked for fewer requests.
func (f *Failure) Throttled() bool {
	return f.has(func(message string) bool { return Matches(Throttling, message) })
}

// LacksBucket reports whether an error says that the backend's bucket is not there, and so holds no state.
func LacksBucket(err error) bool {
	f, failed := errors.AsType[*Failure](err)
	return failed && f.has(saying("NoSuchBucket", "bucket does not exist", "bucket doesn't exist", "ContainerNotFound"))
}

// NeedsMigration reports whether init stopped because the state would have to move.
func (f *Failure) NeedsMigration() bool { return f.has(saying("-migrate-state", "state migration")) }

// WaitsForUnknown names what an unknown value decides, if that is the only fault. Otherwise it is "".
func (f *Failure) WaitsForUnknown() string {
	switch {
	case !f.only(saying("until apply", "only after apply", "known after apply", "must be known", "not yet known", "cannot be determined")):
		return ""
	case f.has(titled("Invalid for_each", "Invalid dynamic for_each")):
		return "a for_each"
	case f.has(titled("Invalid count")):
		return "a count"
	}
	return "the plan"
}

// Mentions reports whether an error names a variable.
func (f *Failure) Mentions(variable string) bool { return f.has(saying("var." + variable)) }

// FoundAbsent reports whether every error is about something that the code reads and that is not there. Files are those among them.
func (f *Failure) FoundAbsent() (files []string, only bool) {
	file := regexp.MustCompile(`no file exists at "?([^";]+)|Given variables file (.+) does not exist|open (.+): no such file or directory`)
	data := regexp.MustCompile(` with (module\..+\.)?data\.|─ data\.\S+ is `)
	absent := regexp.MustCompile(`(?i)not ?found|no such|not exist|n't exist|no matching|no results|(n't|not|unable to) find|404|unsupported attribute|invalid index|is null`)
	only = f.only(func(message string) bool {
		if data.MatchString(message) {
			return absent.MatchString(message)
		}
		match := file.FindStringSubmatch(message)
		if match != nil {
			files = append(files, match[1]+match[2]+match[3])
		}
		return match != nil
	})
	return files, only
}

// UnmarkedOutputError is the title of the error that UnmarkedOutputs reads.
const UnmarkedOutputError = "Output refers to sensitive values"

// UnmarkedOutputs names the outputs that tofu refuses because they give out a sensitive value.
func (f *Failure) UnmarkedOutputs() (names []string) {
	output := regexp.MustCompile(`^` + UnmarkedOutputError + `.*?\d+: +(?:output "?|.*?")([\pL\pN_-]+)"?[ :{]`)
	for _, message := range f.messages {
		if match := output.FindStringSubmatch(message); match != nil {
			names = append(names, match[1])
		}
	}
	return names
}

// Place is a line of code. File is spelt from where tofu ran.
type Place struct {
	File string
	Line int
}

// RefusesSensitive lists where a sensitive value stands and tofu allows none, as in a for_each.
// A place that tofu does not name is the zero value.
func (f *Failure) RefusesSensitive() (places []Place) {
	refuses := saying("Sensitive values, or values derived from sensitive values, cannot", "cannot be sensitive", "Sensitive value not allowed", "contains sensitive values")
	where := regexp.MustCompile(` on (.+?) line (\d+)`)
	for _, message := range f.messages {
		if refuses(message) || titled("Invalid dynamic for_each value")(message) && saying("iterable collection is required")(message) {
			var place Place
			if match := where.FindStringSubmatch(message); match != nil {
				place.File = match[1]
				place.Line, _ = strconv.Atoi(match[2])
			}
			places = append(places, place)
		}
	}
	return places
}

// LockError is the title of the error for a state that somebody else has locked.
const LockError = "Error acquiring the state lock"

// Lock is what tofu records of a state's lock. Who is user@host.
type Lock struct{ ID, Who, Created string }

// Host is the machine that holds the lock.
func (l Lock) Host() string { return l.Who[strings.LastIndex(l.Who, "@")+1:] }

// TakenBefore reports whether the lock is known to be older than a moment.
func (l Lock) TakenBefore(moment time.Time) bool {
	created, err := time.Parse("2006-01-02 15:04:05.999999999 -0700 MST", l.Created)
	return err == nil && created.Before(moment)
}

// Lock is the lock that kept tofu out, or the zero value.
func (f *Failure) Lock() (lock Lock) {
	_, details, _ := strings.Cut(Plain(f.Output), "Lock Info:")
	if !f.has(saying("acquiring the state lock", "locking")) || f.has(saying("releasing the state lock")) {
		return lock
	}
	fields := map[string]*string{"ID": &lock.ID, "Who": &lock.Who, "Created": &lock.Created}
	for line := range strings.Lines(details) {
		if name, value, _ := strings.Cut(strings.Trim(line, "│ \n"), ":"); fields[name] != nil {
			*fields[name] = strings.TrimSpace(value)
		}
	}
	return lock
}

// Summary is the failure in one line.
func (f *Failure) Summary() string {
	if lock := f.Lock(); lock.Who != "" {
		since, _, _ := strings.Cut(lock.Created, ".")
		return fmt.Sprintf("The state is locked by %s since %s UTC (lock %s)", lock.Who, since, lock.ID)
	}
	if titles := Titles(f.Output, "Error"); len(titles) > 0 {
		return strings.Join(titles, "; ")
	}
	line, _, _ := strings.Cut(f.Error(), "\n")
	return line
}
