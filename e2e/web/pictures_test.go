//go:build e2e

package web

import (
	"context"
	"flag"
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

var pictures = flag.String("pictures", "", "save screenshots of the pages in the folder `DIR`")

func colourScheme(scheme string) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		return err
	})
}

// picture saves the open page in light, in dark and on a phone, if -pictures asks for that.
func (b tab) picture(name string) {
	if *pictures == "" {
		return
	}
	must(b, os.MkdirAll(*pictures, 0o755))
	for _, look := range []struct {
		name, scheme  string
		width, height int64
	}{{"phone", "light", 390, 1300}, {"dark", "dark", 1280, 1100}, {"light", "light", 1280, 1100}} {
		b.do(colourScheme(look.scheme), chromedp.EmulateViewport(look.width, look.height))
		evaluate[bool](b, `new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(true))))`)
		png, err := chromedp.Run(b.page, chromedp.CaptureScreenshot())
		must(b, err)
		must(b, os.WriteFile(filepath.Join(*pictures, name+"-"+look.name+".png"), png, 0o644))
	}
	b.do(chromedp.EmulateViewport(1280, 900))
}
