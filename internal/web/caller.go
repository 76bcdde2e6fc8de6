package web

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"sync"

	"github.com/prometheus/procfs"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/web/signin"
)

// caller is the audience on loopback: whoever started yuba, with their kubeconfig. Other accounts of the machine
// reach loopback too. Linux says whose a connection is; where nothing does, a key in the address admits.
type caller struct {
	person *person
	// Each server has its own cookie for the key, since ports share them.
	key, cookie string
	// offerKey prints the address with the key. It is nil where the first address has it.
	offerKey func()
}

func newCaller(p *person, listening net.Addr, log *log.Logger) *caller {
	c := &caller{person: p, key: rand.Text(), cookie: "yuba-key-" + rand.Text()[:8]}
	if fsutil.Exists("/proc/net/tcp") {
		// A browser outside this kernel, as under WSL, has no owner here.
		c.offerKey = sync.OnceFunc(func() {
			log.Printf("A request was refused, since it did not come from this account. If it was yours, open http://%s/?key=%s", listening, c.key)
		})
	}
	return c
}

func (c *caller) address(listening net.Addr) string {
	if c.offerKey != nil {
		return "http://" + listening.String() + "/"
	}
	return "http://" + listening.String() + "/?key=" + c.key
}

// serves takes any port, so that the page can be reached through a tunnel.
func (c *caller) serves(host string) bool {
	return signin.IsLoopback((&url.URL{Host: host}).Hostname())
}

func (c *caller) admit(w http.ResponseWriter, r *http.Request) *person {
	isKey := func(given string) bool { return subtle.ConstantTimeCompare([]byte(given), []byte(c.key)) == 1 }
	isOwn, _ := r.Context().Value(connectionKey{}).(func() bool)
	switch cookie, err := r.Cookie(c.cookie); {
	case isKey(r.URL.Query().Get("key")):
		http.SetCookie(w, &http.Cookie{Name: c.cookie, Value: c.key, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
		http.Redirect(w, r, "/", http.StatusSeeOther)
		return nil
	case err == nil && isKey(cookie.Value), isOwn != nil && isOwn():
		return c.person
	case c.offerKey != nil:
		c.offerKey()
	}
	refuse(w, nil, &problem{
		Status: http.StatusForbidden, Title: "This page is only for whoever started it",
		Advice: "If that is you, open the address with a key that yuba has printed in its terminal.",
	})
	return nil
}

type connectionKey struct{}

// withConnection lets a connection's requests ask whether it comes from this account.
func withConnection(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connectionKey{}, sync.OnceValue(func() bool {
		// The kernel hands its table out in pieces, and may skip a line when other sockets close meanwhile.
		for range 5 {
			if owner, found := ownerOf(conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr)); found {
				return owner == os.Geteuid() || owner == 0 // Root can read the kubeconfig anyway.
			}
		}
		return false
	}))
}

// ownerOf finds the account that has a connection open.
func ownerOf(from, to *net.TCPAddr) (uid int, found bool) {
	system, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, false
	}
	v4, _ := system.NetTCP()  //nolint:staticcheck // Deprecated for being slow on busy servers. This is read once for each connection.
	v6, _ := system.NetTCP6() //nolint:staticcheck // Likewise. It is missing where IPv6 is off.
	for _, socket := range slices.Concat(v4, v6) {
		// A socket that has been closed has no inode, and is listed as root's.
		if socket.Inode != 0 && int(socket.LocalPort) == from.Port && int(socket.RemPort) == to.Port && socket.LocalAddr.Equal(from.IP) && socket.RemAddr.Equal(to.IP) {
			return int(socket.UID), true
		}
	}
	return 0, false
}
