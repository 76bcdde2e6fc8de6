package forge

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
)

// Signed reports whether a webhook comes from someone who knows the secret. With an empty secret none does.
// The body is only hashed: what it says is never used.
func Signed(kind Kind, secret string, header http.Header, body io.Reader) bool {
	if secret == "" {
		return false
	}
	if kind == GitLab {
		// GitLab sends the secret itself. Hashing both hides its length.
		got, want := sha256.Sum256([]byte(header.Get("X-Gitlab-Token"))), sha256.Sum256([]byte(secret))
		return hmac.Equal(got[:], want[:])
	}
	mac := hmac.New(sha256.New, []byte(secret))
	if _, err := io.Copy(mac, body); err != nil {
		return false
	}
	return hmac.Equal([]byte(header.Get("X-Hub-Signature-256")), []byte("sha256="+hex.EncodeToString(mac.Sum(nil))))
}
