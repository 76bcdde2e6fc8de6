package state

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAWriteThatIsCutShortHasNotHappened(t *testing.T) {
	const before, after = `{"serial":1}`, `{"serial":2}`
	for name, c := range map[string]struct {
		write func(file string) error
		want  string
	}{
		"whole":   {func(file string) error { return os.WriteFile(file, []byte(after), 0o600) }, after},
		"half":    {func(file string) error { return os.WriteFile(file, []byte(after[:5]), 0o600) }, before},
		"empty":   {func(file string) error { return os.Truncate(file, 0) }, before},
		"removed": {os.Remove, before},
	} {
		dir := t.TempDir()
		file, writes := filepath.Join(dir, "terraform.tfstate"), LocalWrites{Dir: filepath.Join(dir, "writing"), Base: dir, Repaired: func(string) {}}
		if err := WriteDurably(file, []byte(before)); err != nil {
			t.Fatal(err)
		}
		err := writes.Protect(file, func() error { return c.write(file) })
		if got, _ := os.ReadFile(file); err != nil || string(got) != c.want {
			t.Errorf("%s: the file holds %q, %v", name, got, err)
		}
	}
}
