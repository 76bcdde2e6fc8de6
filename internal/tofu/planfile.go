package tofu

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"io"
)

// A plan file is a zip archive or, when encrypted, a JSON object. Tofu overlooks an extra entry
// in either, so a note can travel inside the file and the plan still works with plain tofu.
const noteName = "yuba"

// IsEncryptedPlan reports whether the content of a plan file is encrypted.
func IsEncryptedPlan(plan []byte) bool { return !bytes.HasPrefix(plan, []byte("PK")) }

// StateInPlan reads the state that a plan was made from.
func StateInPlan(plan []byte) (*State, error) {
	data, err := StateFileInPlan(plan)
	if err != nil {
		return nil, err
	}
	return ParseState(data)
}

// StateFileInPlan is StateInPlan's state, as a file.
func StateFileInPlan(plan []byte) ([]byte, error) {
	if IsEncryptedPlan(plan) {
		return nil, ErrEncrypted
	}
	return archiveEntry(plan, "tfstate")
}

func archiveEntry(archive []byte, name string) ([]byte, error) {
	reader, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil, err
	}
	entry, err := reader.Open(name)
	if err != nil {
		return nil, err
	}
	defer entry.Close()
	return io.ReadAll(entry)
}

// WithNote adds a JSON note to a plan. With no plan, the result is a file that tofu cannot apply.
func WithNote(plan []byte, note json.RawMessage) ([]byte, error) {
	if IsEncryptedPlan(plan) {
		envelope := map[string]json.RawMessage{}
		if plan != nil {
			if err := json.Unmarshal(plan, &envelope); err != nil || envelope == nil {
				return nil, errors.New("this is not a plan file")
			}
		}
		envelope[noteName] = note
		return json.Marshal(envelope)
	}
	reader, err := zip.NewReader(bytes.NewReader(plan), int64(len(plan)))
	if err != nil {
		return nil, err
	}
	var result bytes.Buffer
	writer := zip.NewWriter(&result)
	for _, file := range reader.File {
		if err := writer.Copy(file); err != nil {
			return nil, err
		}
	}
	entry, err := writer.Create(noteName)
	if err != nil {
		return nil, err
	}
	_, err = entry.Write(note)
	err = errors.Join(err, writer.Close())
	return result.Bytes(), err
}

// Note returns the note in a plan file, or nil.
func Note(plan []byte) json.RawMessage {
	if IsEncryptedPlan(plan) {
		var envelope map[string]json.RawMessage
		_ = json.Unmarshal(plan, &envelope)
		return envelope[noteName]
	}
	note, _ := archiveEntry(plan, noteName)
	return note
}
