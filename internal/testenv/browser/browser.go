// Package browser opens pages in a real Chromium, for tests.
package browser

import (
	"context"
	"net/url"
	"os"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/yuba/yuba/internal/testenv"
)

// Open loads an HTML file and returns the context for chromedp.Do.
func Open(t testing.TB, path string) context.Context {
	t.Helper()
	ctx := Start(t, 5*time.Minute)
	if err := chromedp.Do(ctx, chromedp.Navigate((&url.URL{Scheme: "file", Path: path}).String())); err != nil {
		t.Fatal(err)
	}
	return ctx
}

// Start starts a browser that reaches only loopback, and ends it with the test or at the limit.
// YUBA_TEST_CHROMIUM names the browser where it is not `chromium` on PATH.
func Start(t testing.TB, limit time.Duration) context.Context {
	t.Helper()
	program := os.Getenv("YUBA_TEST_CHROMIUM")
	if program == "" {
		program = testenv.Tool(t, "chromium")
	}
	options := append([]chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program), chromedp.WindowSize(1280, 900), chromedp.WSURLReadTimeout(2 * time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
	}, chromedp.DefaultExecAllocatorOptions[:]...)
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, cancelTimeout := context.WithTimeout(context.Background(), limit)
	ctx, cancelBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, cancelTab := chromedp.NewContext(ctx)
	t.Cleanup(func() {
		cancelTab()
		cancelBrowser()
		cancelTimeout()
	})
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	return ctx
}
