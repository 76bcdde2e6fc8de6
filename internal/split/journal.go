package split

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/yuba/yuba/internal/addr"
	"github.com/yuba/yuba/internal/cutover"
	"github.com/yuba/yuba/internal/split/carve"
	"github.com/yuba/yuba/internal/state"
)

// journal records the splits of one source, so that each can be finished or undone. It holds code
// and addresses, but nothing of any object's content. Its paths start from the source's folder.
type journal struct {
	FormatVersion int      `json:"format_version"`
	Rounds        []*round `json:"rounds"`
}

// round is one `split apply`, or the retirement of the source.
type round struct {
	Time   time.Time     `json:"time"`
	Phase  cutover.Phase `json:"phase"`
	Stacks []movement    `json:"stacks,omitempty"`
	// Retired is set when the round gave the source up, forgetting these hubs.
	Retired bool         `json:"retired,omitempty"`
	Hubs    []addr.Block `json:"hubs,omitempty"`
	// Backup is the file that holds the source's state from before.
	Backup string `json:"backup"`
	// Outputs are those that the source gained.
	Outputs     []string      `json:"outputs,omitempty"`
	VarFiles    []string      `json:"var_files,omitempty"`
	LocalStates string        `json:"local_states,omitempty"`
	Added       carve.Changes `json:"added,omitempty"`
	Edited      carve.Changes `json:"edited,omitempty"`
	// Before is what the edited files held.
	Before carve.Changes `json:"before,omitempty"`
	// From and To identify the source's state before and after.
	From version `json:"from"`
	To   version `json:"to"`
}

// movement is one stack of a round.
type movement struct {
	Name   string      `json:"name"`
	Dir    string      `json:"dir"`
	Moves  state.Moves `json:"moves"`
	Digest string      `json:"digest"`
}

type version struct {
	Lineage string `json:"lineage"`
	Serial  uint64 `json:"serial"`
	Digest  string `json:"digest"`
}

func versionOf(of *state.State) version {
	if of == nil {
		return version{}
	}
	return version{of.Lineage, of.Serial, of.Digest()}
}

func readJournal(source string) (*journal, error) {
	j := &journal{FormatVersion: cutover.JournalVersion}
	return j, cutover.ReadJournal(source, j)
}

func (j *journal) last() *round { return j.Rounds[len(j.Rounds)-1] }

// unfinished is the round that was interrupted, or nil.
func (j *journal) unfinished() *round {
	if last := len(j.Rounds) - 1; last >= 0 && j.Rounds[last].Phase != cutover.Done {
		return j.Rounds[last]
	}
	return nil
}

func (s *Splitter) save(j *journal) error {
	data, err := json.Marshal(j)
	if err != nil {
		return err
	}
	return state.WriteDurably(cutover.JournalPath(s.options.Dir), data)
}

// advance records the phase that the last round enters.
func (s *Splitter) advance(j *journal, next cutover.Phase) error {
	j.last().Phase = next
	if err := s.save(j); err != nil {
		return err
	}
	s.report("Journal: %s", next)
	return nil
}

// drop forgets the last round, of which nothing is left.
func (s *Splitter) drop(j *journal) error {
	j.Rounds = j.Rounds[:len(j.Rounds)-1]
	return s.save(j)
}

func (s *Splitter) checkSettled() error {
	j, err := readJournal(s.options.Dir)
	if err != nil || j.unfinished() == nil {
		return err
	}
	return j.last().Phase.Err()
}

// newBackup is a path in the backups folder that nothing has yet.
func (s *Splitter) newBackup(name string) string {
	return filepath.Join(privateDir(s.options.Dir), "backups", time.Now().UTC().Format("20060102T150405.000000Z")+"-"+name)
}

// newestBackup is the last copy that was made of the source's state.
func (s *Splitter) newestBackup() string {
	dir := filepath.Dir(s.newBackup(""))
	entries, _ := os.ReadDir(dir)
	for _, entry := range slices.Backward(entries) {
		if filepath.Ext(entry.Name()) == ".tfstate" {
			return s.rel(filepath.Join(dir, entry.Name()))
		}
	}
	return s.rel(dir)
}

// unfinishedError adds to a failure what state things are in, and how to go on.
func (s *Splitter) unfinishedError(err error, remedy string) error {
	return fmt.Errorf("%w\n\nNo object is lost, and yuba writes no state on either side until %s.\nThe newest backup of the state here is %s", err, remedy, s.newestBackup())
}

func (s *Splitter) backUp(kind string, stored []byte) (string, error) {
	path := s.newBackup(kind + ".tfstate")
	if err := state.WriteDurably(path, stored); err != nil {
		return "", err
	}
	s.report("Backed the state up to %s", s.rel(path))
	return s.rel(path), nil
}
