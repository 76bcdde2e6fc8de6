//go:build e2e && linux

package aws

import (
	"bytes"
	"encoding/binary"
	"os"
	"runtime"
	"testing"
	"time"
)

// copyAhead copies a Go program, with a wall clock that is ahead. Linux has one such clock for all
// namespaces, and Go does not read it through libc, so libfaketime cannot help. But time.Now adds a
// constant, the seconds from 1885 to 1970, to what the kernel says, and the copy has a larger one.
func copyAhead(t *testing.T, program, to string, ahead time.Duration) {
	t.Helper()
	if runtime.GOARCH != "amd64" {
		t.Skip("only x86-64 code holds the constant in one piece")
	}
	const seconds = 2682288000
	// The operand of a MOV, and the start of the ADD after it.
	spell := func(n uint32) []byte { return append(binary.LittleEndian.AppendUint32(nil, n), 0x48, 0x01) }
	data := must(os.ReadFile(program))
	if count := bytes.Count(data, spell(seconds)); count != 1 {
		t.Fatalf("%s adds the constant in %d places; see how its compiler spells time.Now", program, count)
	}
	copy(data[bytes.Index(data, spell(seconds)):], spell(seconds+uint32(ahead.Seconds())))
	check(os.WriteFile(to, data, 0o755))
}
