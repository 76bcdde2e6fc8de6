package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/yuba/yuba/internal/graph"
	"github.com/yuba/yuba/internal/operator/manage"
	"github.com/yuba/yuba/internal/plural"
	"github.com/yuba/yuba/internal/tofu"
	"github.com/yuba/yuba/internal/view"
)

//go:embed templates assets
var files embed.FS

// A page is what a builder has read, and the template that shows it.
type page struct {
	template string
	status   int
	// poll marks a page that shows what no watch tells of, such as a log that grows.
	poll bool

	Title string
	Trail []link
	Data  any
	// Digest is that of the plan which the page offers. The script never puts another in its place.
	Digest string
	Person *person
	Live   bool
}

type link struct{ Text, URL string }

type drawing struct {
	status  int
	version string
	html    []byte
}

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"asset": func(name string) string { return "/assets/" + name + "?" + assets()[name].version },
		"diff":  func(text string) template.HTML { return view.DiffHTML(readable(tofu.Diff(text))) },
		"text":  readable, "words": words, "count": plural.Count, "link": linkTo, "short": short,
		"stamp": func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	}).ParseFS(files, "templates/*.html"))
})

func (p page) draw() (drawing, error) {
	var content, whole bytes.Buffer
	if err := templates().ExecuteTemplate(&content, p.template, p.Data); err != nil {
		return drawing{}, err
	}
	version := versionOf(content.Bytes())
	err := templates().ExecuteTemplate(&whole, "layout", map[string]any{"Page": p, "Version": version, "Content": template.HTML(content.String())})
	return drawing{max(p.status, http.StatusOK), version, whole.Bytes()}, err
}

func (d drawing) send(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(d.status)
	_, _ = w.Write(d.html)
}

func versionOf(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:8])
}

type asset struct{ kind, version, content string }

var assets = sync.OnceValue(func() map[string]asset {
	join := func(kind, shared, name string) asset {
		own, _ := files.ReadFile("assets/" + name)
		content := shared + string(own)
		return asset{kind + "; charset=utf-8", versionOf([]byte(content)), content}
	}
	style, script := graph.ViewerAssets()
	return map[string]asset{
		"web.css": join("text/css", view.Theme+style, "web.css"), "web.js": join("text/javascript", script, "web.js"),
		"icon.svg": join("image/svg+xml", "", "icon.svg"),
	}
})

func serveAsset(w http.ResponseWriter, r *http.Request) {
	found, exists := assets()[r.PathValue("name")]
	if !exists {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", found.kind)
	if r.URL.RawQuery == found.version {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	_, _ = w.Write([]byte(found.content))
}

// readable keeps what a pod wrote from hiding or reordering the text around it.
func readable(text string) string {
	return strings.Map(func(c rune) rune {
		if unicode.Is(unicode.Bidi_Control, c) {
			return unicode.ReplacementChar
		}
		return c
	}, manage.Printable(strings.ReplaceAll(tofu.Plain(text), "\r\n", "\n")))
}

// words turns a reason such as AwaitingApproval into "Awaiting approval".
func words(reason any) string {
	var out strings.Builder
	for i, c := range fmt.Sprint(reason) {
		if i > 0 && unicode.IsUpper(c) {
			out.WriteByte(' ')
			c = unicode.ToLower(c)
		}
		out.WriteRune(c)
	}
	return out.String()
}

// short abbreviates a commit, and leaves a module's version whole.
func short(revision string) string {
	if _, err := hex.DecodeString(revision); err == nil && len(revision) >= 40 {
		return revision[:8]
	}
	return revision
}

func linkTo(resource, namespace, name string) string {
	return "/" + resource + "/" + url.PathEscape(namespace) + "/" + url.PathEscape(name)
}

// with is the link to this page with one parameter set, or left out if the value is empty.
func (v visit) with(parameter, value string) string {
	query := v.request.URL.Query()
	if query.Del(parameter); value != "" {
		query.Set(parameter, value)
	}
	return (&url.URL{Path: v.request.URL.Path, RawQuery: query.Encode()}).String()
}

// A portion is the start of a list. The link says how much, so that it can be shared.
type portion[T any] struct {
	Items []T
	Total int
	// More is the link that shows more, if there is any.
	More string
}

func portionOf[T any](v visit, parameter string, usual int, items []T) portion[T] {
	limit, err := strconv.Atoi(v.request.URL.Query().Get(parameter))
	if err != nil || limit < 1 {
		limit = usual
	}
	if limit >= len(items) {
		return portion[T]{items, len(items), ""}
	}
	return portion[T]{items[:limit], len(items), v.with(parameter, strconv.Itoa(limit*3))}
}
