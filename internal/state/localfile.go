package state

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/yuba/yuba/internal/fsutil"
)

// LocalWrites keeps local state files whole. Tofu writes one in place, so a full disk or a kill can leave half
// of it. Each write is therefore preceded by a copy of the file, which is put back if the write was cut short.
// The write then simply has not happened.
type LocalWrites struct {
	// Dir holds the copies, and Base is the folder from which they spell paths.
	Dir, Base string
	// Repaired is told of each file that is put back.
	Repaired func(path string)
}

// priorState is a local state file as it was before a write.
type priorState struct {
	FormatVersion int    `json:"format_version"`
	Path          string `json:"path"`
	Content       []byte `json:"content"`
}

const priorStateVersion = 1

// Protect runs write, and leaves file whole however that ends. With no file it only runs write.
func (w LocalWrites) Protect(file string, write func() error) error {
	if file == "" {
		return write()
	}
	content, err := os.ReadFile(file)
	if err != nil && !os.IsNotExist(err) {
		return err
	}
	encoded, err := json.Marshal(priorState{priorStateVersion, fsutil.Rel(w.Base, file), content})
	if err != nil {
		return err
	}
	record := filepath.Join(w.Dir, rand.Text()+".json")
	if err := WriteDurably(record, encoded); err != nil {
		return err
	}
	err = write()
	return errors.Join(err, w.repair(record))
}

// Repair deals with the writes that an earlier run did not see to their end.
func (w LocalWrites) Repair() error {
	entries, err := os.ReadDir(w.Dir)
	if os.IsNotExist(err) {
		return nil
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".json" {
			err = errors.Join(err, w.repair(filepath.Join(w.Dir, entry.Name())))
		}
	}
	return err
}

func (w LocalWrites) repair(record string) error {
	var prior priorState
	if encoded, err := os.ReadFile(record); err != nil {
		return err
	} else if json.Unmarshal(encoded, &prior) != nil || prior.FormatVersion != priorStateVersion {
		return fmt.Errorf("%s is damaged, or from a later yuba. Check the local states, and move it away", fsutil.Rel(w.Base, record))
	}
	path := fsutil.Abs(w.Base, prior.Path)
	now, err := os.ReadFile(path)
	if err != nil && !os.IsNotExist(err) {
		return err
	}
	// The file may be gone too: a tofu that made it by locking removes it on unlocking, if it is empty by then.
	if fsutil.IsDir(filepath.Dir(path)) && !json.Valid(now) && !bytes.Equal(now, prior.Content) {
		if err := overwrite(path, prior.Content); err != nil {
			return fmt.Errorf("%s was cut short, and cannot be put back: %w. Free some space, and run the command again", prior.Path, err)
		}
		w.Repaired(prior.Path)
	}
	return os.Remove(record)
}

// overwrite writes in place, since tofu's lock is on the file and not on its name.
func overwrite(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err == nil {
		err = errors.Join(file.Truncate(int64(len(content))), file.Sync())
	}
	return errors.Join(err, file.Close())
}

// WriteDurably writes a private file that survives a loss of power.
func WriteDurably(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := fsutil.WriteAtomic(path, data, 0o600); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
