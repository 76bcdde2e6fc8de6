//go:build e2e

package web

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// tab is one person's browser window.
type tab struct {
	testing.TB
	page context.Context
	url  string
}

func newTab(t testing.TB, browser context.Context, url string) tab {
	page, cancel := chromedp.NewContext(browser, chromedp.WithNewBrowserContext(), chromedp.WithNewWindow(true))
	t.Cleanup(cancel)
	must(t, chromedp.Do(page, chromedp.EmulateViewport(1280, 900)))
	return tab{t, page, url}
}

// in is the same window, for a subtest.
func (b tab) in(t testing.TB) tab { return tab{t, b.page, b.url} }

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.page, *patience)
	defer cancel()
	must(b, chromedp.Do(ctx, steps...))
}

func (b tab) open(path string) {
	b.Helper()
	b.do(chromedp.Navigate(b.url + path))
}

func evaluate[T any](b tab, script string, args ...any) T {
	b.Helper()
	value, err := chromedp.Run(b.page, chromedp.Evaluate[T](fmt.Sprintf(script, args...), chromedp.EvalAwaitPromise))
	must(b, err)
	return value
}

// await waits until a condition holds, through any loading of pages.
func (b tab) await(condition string, args ...any) {
	b.Helper()
	condition = fmt.Sprintf(condition, args...)
	for start := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		if holds, _ := chromedp.Run(b.page, chromedp.Evaluate[bool](`document.readyState === "complete" && Boolean(`+condition+`)`)); holds {
			return
		}
		if time.Since(start) > *patience {
			b.Fatalf("gave up waiting for %s\n%s", condition, evaluate[string](b, `location.href + "\n" + document.body.innerText`))
		}
	}
}

// shows waits until an element has all of some texts.
func (b tab) shows(selector string, texts ...string) {
	b.Helper()
	for _, text := range texts {
		b.await(`document.querySelector(%q)?.textContent.includes(%q)`, selector, text)
	}
}

func (b tab) lacks(selector string) {
	b.Helper()
	if evaluate[bool](b, `document.querySelector(%q) !== null`, selector) {
		b.Errorf("%s has %s", evaluate[string](b, `location.href`), selector)
	}
}

func (b tab) click(selector string) {
	b.Helper()
	b.await(`document.querySelector(%q)`, selector)
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// leave clicks what loads a page, and waits for that page. It uses no mouse, since an update may move the target from under it.
func (b tab) leave(selector string) {
	b.Helper()
	b.await(`document.querySelector(%q)?.checkVisibility()`, selector)
	evaluate[bool](b, `setTimeout(() => document.querySelector(%q).click()), window.left = true`, selector)
	b.await(`!window.left`)
}

// tabTo presses Tab until an element has the focus.
func (b tab) tabTo(selector string) {
	b.Helper()
	for range 100 {
		if b.do(chromedp.KeyEvent(kb.Tab)); evaluate[bool](b, `document.activeElement.matches(%q)`, selector) {
			return
		}
	}
	b.Fatalf("the keyboard does not reach %s", selector)
}

// stays fails the test if the page is loaded again before the returned function is called.
func (b tab) stays() func() {
	evaluate[bool](b, `window.stayed = true`)
	return func() {
		b.Helper()
		if !evaluate[bool](b, `window.stayed === true`) {
			b.Error("the page was loaded again")
		}
	}
}

type answer struct {
	Status     int
	Text, Type string
}

// fetch asks from within the page, with its cookies. A form makes it a POST.
func (b tab) fetch(path, form string) answer {
	b.Helper()
	return evaluate[answer](b, `fetch(%q, %q ? {method: "POST", body: new URLSearchParams(%[2]q)} : {}).then(async (r) => ({Status: r.status, Text: await r.text()}))`, path, form)
}

// get asks with no cookies, and follows no redirect.
func get(t testing.TB, url string, headers map[string]string) (int, string) {
	t.Helper()
	return send(t, http.MethodGet, url, "", headers)
}

func send(t testing.TB, method, url, form string, headers map[string]string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(form))
	must(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	request.Host = headers["Host"]
	response, err := http.DefaultTransport.RoundTrip(request)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(body)
}
