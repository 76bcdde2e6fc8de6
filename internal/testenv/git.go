package testenv

import (
	"net/http"
	"net/http/cgi"
	"testing"
)

// GitOverHTTP serves the repositories below root with git's own server.
func GitOverHTTP(t testing.TB, root string) http.Handler {
	return &cgi.Handler{Path: Tool(t, "git"), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}}
}
