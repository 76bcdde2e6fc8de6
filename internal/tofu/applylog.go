package tofu

import (
	"bytes"
	"io"
	"strings"
)

// ApplyLog passes on what an apply prints, line by line, up to the list of outputs with which it ends.
type ApplyLog struct {
	To io.Writer

	line      []byte
	inOutputs bool
}

func (l *ApplyLog) Write(data []byte) (int, error) {
	for part := range bytes.Lines(data) {
		if l.line = append(l.line, part...); !bytes.HasSuffix(part, []byte("\n")) {
			continue
		}
		l.inOutputs = l.inOutputs || strings.TrimRight(Plain(string(l.line)), "\r\n") == "Outputs:"
		if err := l.pass(); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

func (l *ApplyLog) pass() (err error) {
	if !l.inOutputs && len(l.line) > 0 {
		_, err = l.To.Write(l.line)
	}
	l.line = l.line[:0]
	return err
}

// End says that the command is over, so that what the next one prints is passed on again.
func (l *ApplyLog) End() {
	_ = l.pass() // A log that cannot be written has failed the command already.
	l.inOutputs = false
}
