package client

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/yuba/yuba/internal/forge"
	"github.com/yuba/yuba/internal/forge/forgetest"
)

func eachStandIn(t *testing.T, test func(*testing.T, *forgetest.StandIn, forge.Forge)) {
	for name, start := range map[string]func(*testing.T) *forgetest.StandIn{"GitHub": forgetest.NewGitHub, "GitLab": forgetest.NewGitLab} {
		t.Run(name, func(t *testing.T) {
			site := start(t)
			site.Open(forgetest.Author, false, "main")
			test(t, site, got(New(configOf(site))))
		})
	}
}

func TestWritesStayUnderTheLimits(t *testing.T) {
	eachStandIn(t, func(t *testing.T, site *forgetest.StandIn, f forge.Forge) {
		for site.Counts().Writes < 600 {
			_, err := f.Post(t.Context(), 1, 0, "Text")
			if limited, ok := errors.AsType[*forge.Limited](err); ok {
				got(f.Get(t.Context(), 1))
				site.Wait(limited.Until.Sub(site.Now()))
			} else if err != nil {
				t.Fatal(err)
			}
		}
		if refused := site.Counts().Limited; refused > 0 {
			t.Errorf("the forge refused %d", refused)
		}
	})
}

func TestNothingIsAskedUntilALimitEnds(t *testing.T) {
	eachStandIn(t, func(t *testing.T, site *forgetest.StandIn, f forge.Forge) {
		site.Exhaust()
		for range 3 {
			_, err := f.Open(t.Context(), "main")
			if limited, ok := errors.AsType[*forge.Limited](err); !ok || limited.Until.Sub(site.Now()) != 10*time.Minute || site.Counts().Requests != 1 {
				t.Fatalf("%v, after %+v", err, site.Counts())
			}
		}
		site.Wait(10 * time.Minute)
		got(f.Open(t.Context(), "main"))
	})
}

func TestALimitWithoutATimeIsWaitedOutForLongerEachTime(t *testing.T) {
	eachStandIn(t, func(t *testing.T, site *forgetest.StandIn, f forge.Forge) {
		for _, want := range []time.Duration{time.Minute, 2 * time.Minute, 4 * time.Minute} {
			// Other programs with the same token use up the writes.
			for err := error(nil); err == nil; {
				_, err = got(New(configOf(site))).Post(t.Context(), 1, 0, "Text")
			}
			_, err := f.Post(t.Context(), 1, 0, "Text")
			if limited, ok := errors.AsType[*forge.Limited](err); !ok || limited.Until.Sub(site.Now()) != want {
				t.Fatalf("%v, at %s", err, site.Now())
			}
			site.Wait(want)
		}
	})
}

func TestAFailedWriteIsNeitherRepeatedNorRedirected(t *testing.T) {
	eachStandIn(t, func(t *testing.T, site *forgetest.StandIn, f forge.Forge) {
		for i, code := range []int{http.StatusBadGateway, http.StatusMovedPermanently, http.StatusForbidden} {
			site.Fail(http.MethodPost, code, false)
			if _, err := f.Post(t.Context(), 1, 0, "Text"); !forge.Refused(err, code) || site.Counts().Requests != i+1 {
				t.Errorf("%d: %v, after %+v", code, err, site.Counts())
			}
		}
	})
}

func TestGitHubApp(t *testing.T) {
	site := forgetest.NewGitHub(t)
	site.Open(forgetest.Author, false, "main")
	site.Say(forgetest.Bot, 1, "Not the App's")
	config := configOf(site)
	config.Token, config.AppID, config.AppKey = "", forgetest.AppID, strings.ReplaceAll(forgetest.AppKey(), "\n", "\r\n")
	f := got(New(config))
	got(f.Post(t.Context(), 1, 0, "Text"))
	for _, c := range []struct {
		wait     time.Duration
		requests int
	}{{30 * time.Minute, 1}, {31 * time.Minute, 3}} {
		site.Wait(c.wait)
		before := site.Counts().Requests
		if listed := got(f.Comments(t.Context(), 1)); listed[0].Own || !listed[1].Own || site.Counts().Requests-before != c.requests {
			t.Errorf("%+v, in %d requests", listed, site.Counts().Requests-before)
		}
	}
	config.AppID = "1"
	if _, err := got(New(config)).Get(t.Context(), 1); !forge.Refused(err, http.StatusUnauthorized) {
		t.Errorf("another App's id: %v", err)
	}
	config.AppKey = "text"
	if _, err := New(config); err == nil {
		t.Error("any text passes for a key")
	}
}

func TestGitHubAPIAddress(t *testing.T) {
	for site, want := range map[string]string{
		"https://GitHub.com": "https://api.github.com/", "https://acme.ghe.com": "https://api.acme.ghe.com/", "https://git.example.com": "https://git.example.com/api/v3/",
	} {
		if address := gitHubAPIAddress(site); address != want {
			t.Errorf("%s: %s", site, address)
		}
	}
}
