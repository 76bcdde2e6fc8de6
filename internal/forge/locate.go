package forge

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// Location is where a repository is.
type Location struct {
	Kind Kind
	// URL is the forge's address in a browser, without a slash at its end.
	URL string
	// Repository is OWNER/NAME. On GitLab, the owner may be a group within groups.
	Repository string
}

// Locate fills in the address and the repository, where they are empty, from the address that git fetches from.
func Locate(kind Kind, address, repository, gitURL string) (Location, error) {
	if !strings.Contains(gitURL, "://") {
		gitURL = "ssh://" + strings.Replace(gitURL, ":", "/", 1)
	}
	git, err := url.Parse(gitURL)
	if err != nil {
		return Location{}, errors.New("source.git.url cannot be parsed")
	}
	host := git.Scheme + "://" + git.Host
	if !isWeb(git) {
		// The port is SSH's, and says nothing of the web server's.
		host = "https://" + strings.TrimSuffix(git.Host, ":"+git.Port())
	}
	site, err := url.Parse(strings.TrimRight(cmp.Or(address, host), "/"))
	if err != nil || !isWeb(site) || site.Host == "" || site.User != nil || site.RawQuery+site.Fragment != "" {
		return Location{}, errors.New("pullRequests.url must be the forge's address in a browser, such as https://git.example.com")
	}
	if path := git.Path; repository == "" && isWeb(git) {
		repository = strings.TrimPrefix(path, site.Path+"/")
	} else if repository == "" {
		repository = path
	}
	repository = strings.TrimSuffix(strings.Trim(repository, "/"), ".git")
	parts := strings.Split(repository, "/")
	valid, name := len(parts) == 2 || len(parts) > 2 && kind == GitLab, regexp.MustCompile(`^[\w.+-]+$`)
	for _, part := range parts {
		valid = valid && name.MatchString(part) && strings.Trim(part, ".") != ""
	}
	if !valid {
		return Location{}, fmt.Errorf("%q is not a repository on %s. Set pullRequests.repository to OWNER/NAME, and put any path that the forge is served under in pullRequests.url", repository, kind)
	}
	return Location{kind, site.String(), repository}, nil
}

func isWeb(address *url.URL) bool { return address.Scheme == "https" || address.Scheme == "http" }
