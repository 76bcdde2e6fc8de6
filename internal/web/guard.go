package web

import (
	"io"
	"net/http"
)

// Nothing inline runs, so markup that slipped into a page could do nothing.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

const maxForm = 4 << 10

// guard keeps other sites from reading the page, framing it, or posting to it through someone's browser.
func (s *server) guard(next http.Handler) http.Handler {
	crossOrigin := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		switch {
		case r.URL.Path == "/healthz": // The kubelet asks by the pod's address.
			_, _ = io.WriteString(w, "ok\n")
		case !s.audience.serves(r.Host):
			http.Error(w, "This page is not served under that name. Open the address that yuba printed, and have any proxy pass the Host header on.", http.StatusForbidden)
		case crossOrigin.Check(r) != nil || !isOwnOrNavigation(r):
			refuse(w, nil, &problem{Status: http.StatusForbidden, Title: "That request came from another site", Advice: "Nothing was done. Use the buttons on yuba's own page."})
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// isOwnOrNavigation is false for what another site's page loads in the background, as an image or the like.
func isOwnOrNavigation(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return site != "cross-site" && site != "same-site" || r.Header.Get("Sec-Fetch-Dest") == "document"
}
