package remote

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/yuba/yuba/internal/testenv"
)

func TestMerge(t *testing.T) {
	shell := testenv.NewShell(t, testenv.Files(t, "-- repo/née 1.tf --\none\n")).In("repo")
	commit := func(files string) string {
		testenv.Write(t, shell.Dir, files)
		shell.Run("git", "add", ".")
		shell.Run("git", "commit", "-qm", "change")
		return strings.TrimSpace(shell.Run("git", "rev-parse", "HEAD"))
	}
	shell.Run("git", "init", "-q", "-b", "main")
	start := commit("-- b.tf --\none\n")
	base := commit("-- née 1.tf --\nbase\n")
	// As on a forge, the heads are on no branch.
	head := func(number, files string) string {
		shell.Run("git", "checkout", "-q", "--detach", start)
		id := commit(files)
		shell.Run("git", "update-ref", "refs/pull/"+number+"/head", id)
		return id
	}
	clean, conflicting := head("1", "-- b.tf --\nhead\n"), head("2", "-- née 1.tf --\nhead\n")
	server := httptest.NewServer(testenv.GitOverHTTP(t, filepath.Dir(shell.Dir)))
	defer server.Close()
	repo, dirs := Repository{server.URL + "/repo", shell.Env}, map[string]string{clean: t.TempDir(), conflicting: t.TempDir()}
	for id, dir := range dirs {
		if err := repo.FetchHistory(t.Context(), dir, base, id); err != nil {
			t.Fatal(err)
		} else if entries, _ := os.ReadDir(dir); len(entries) != 1 {
			t.Errorf("fetching checked out %v", entries)
		}
	}
	if err := repo.FetchHistory(t.Context(), t.TempDir(), base, "main"); err == nil {
		t.Error("a branch passes for a commit")
	}

	// The container that merges has no credentials, so it must need nothing more.
	server.Close()
	if err := repo.Merge(t.Context(), dirs[clean], base, clean); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"née 1.tf": "base\n", "b.tf": "head\n"} {
		if text, _ := os.ReadFile(filepath.Join(dirs[clean], name)); string(text) != want {
			t.Errorf("%s holds %q", name, text)
		}
	}
	if err := repo.Fetch(t.Context(), dirs[clean], base); err != nil {
		t.Error(err)
	}
	if err := repo.Merge(t.Context(), dirs[conflicting], base, conflicting); err == nil || !strings.Contains(err.Error(), "conflicts with "+base[:12]+" in née 1.tf. Merge or rebase") {
		t.Errorf("a conflict: %v", err)
	}
}
