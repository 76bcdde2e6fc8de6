package forge

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"io"
	"net/http"
	"slices"
	"strings"
)

// Signed reports whether a webhook comes from someone who knows the secret. With an empty secret none does.
// The body is only hashed: what it says is never used, so a replay does no harm.
func Signed(kind Kind, secret string, header http.Header, body io.Reader) bool {
	encodedKey, isSigningToken := strings.CutPrefix(secret, "whsec_")
	switch {
	case secret == "":
		return false
	case kind != GitLab:
		sum, ok := sign([]byte(secret), body)
		return ok && same(header.Get("X-Hub-Signature-256"), "sha256="+hex.EncodeToString(sum))
	case !isSigningToken:
		return same(header.Get("X-Gitlab-Token"), secret)
	}
	// GitLab's signing tokens follow the Standard Webhooks specification.
	key, err := base64.StdEncoding.DecodeString(encodedKey)
	if err != nil || len(key) == 0 {
		return false
	}
	sum, ok := sign(key, io.MultiReader(strings.NewReader(header.Get("Webhook-Id")+"."+header.Get("Webhook-Timestamp")+"."), body))
	want := "v1," + base64.StdEncoding.EncodeToString(sum)
	return ok && slices.ContainsFunc(strings.Fields(header.Get("Webhook-Signature")), func(got string) bool { return same(got, want) })
}

func sign(key []byte, content io.Reader) (sum []byte, ok bool) {
	mac := hmac.New(sha256.New, key)
	_, err := io.Copy(mac, content)
	return mac.Sum(nil), err == nil
}

// same takes a time that tells nothing of want, not even its length.
func same(got, want string) bool {
	a, b := sha256.Sum256([]byte(got)), sha256.Sum256([]byte(want))
	return hmac.Equal(a[:], b[:])
}
