//go:build e2e

package operator

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/yuba/yuba/internal/testenv"
)

const gitToken = planted + "-token"

// repository is a git repository that the test's server serves at /repo, to those who have gitToken.
type repository struct{ testenv.Shell }

func (w *world) newRepository() repository {
	repo := repository{w.shell.In(filepath.Join(w.TempDir(), "repo"))}
	w.shell.Run("git", "init", "--quiet", "--initial-branch=main", repo.Dir)
	backend := testenv.GitOverHTTP(w.T, filepath.Dir(repo.Dir))
	w.mux.HandleFunc("/repo/", func(response http.ResponseWriter, request *http.Request) {
		if _, token, _ := request.BasicAuth(); token != gitToken {
			response.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			response.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(response, request)
	})
	return repo
}

func (r repository) commit(files string) string {
	testenv.Write(r.T, r.Dir, files)
	r.Run("git", "add", "--all")
	r.Run("git", "commit", "--quiet", "--message", "change")
	return strings.TrimSpace(r.Run("git", "rev-parse", "HEAD"))
}

func (w *world) newKey() (signer ssh.Signer, private string) {
	_, key, err := ed25519.GenerateKey(nil)
	must(w.T, err)
	signer, err = ssh.NewSignerFromKey(key)
	must(w.T, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	must(w.T, err)
	return signer, string(pem.EncodeToMemory(block))
}

// serveSSH admits one key. It returns the server's known_hosts line.
func (w *world) serveSSH(listener net.Listener, user ssh.Signer, handle func(ssh.NewChannel)) string {
	host, _ := w.newKey()
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(key.Marshal(), user.PublicKey().Marshal()) {
			return nil, errors.New("unknown key")
		}
		return nil, nil
	}}
	config.AddHostKey(host)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				if _, channels, requests, err := ssh.NewServerConn(conn, config); err == nil {
					go ssh.DiscardRequests(requests)
					for channel := range channels {
						go handle(channel)
					}
				}
			}()
		}
	}()
	return knownhosts.Line([]string{listener.Addr().String()}, host.PublicKey()) + "\n"
}

// uploadPack serves the repository, whatever the command.
func (r repository) uploadPack(offer ssh.NewChannel) {
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	for request := range requests {
		if _ = request.Reply(request.Type == "exec", nil); request.Type != "exec" {
			continue
		}
		cmd := r.Command("git", "upload-pack", r.Dir)
		input, _ := cmd.StdinPipe()
		cmd.Stdout = channel
		go func() {
			_, _ = io.Copy(input, channel)
			input.Close()
		}()
		_ = cmd.Run()
		_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
		return
	}
}

// forwardTo makes a jump host for one address.
func forwardTo(address string) func(ssh.NewChannel) {
	return func(offer ssh.NewChannel) {
		var target struct {
			Host string
			Port uint32
			Rest []byte `ssh:"rest"`
		}
		if ssh.Unmarshal(offer.ExtraData(), &target) != nil || net.JoinHostPort(target.Host, strconv.Itoa(int(target.Port))) != address {
			_ = offer.Reject(ssh.Prohibited, "not that address")
			return
		}
		conn, err := net.Dial("tcp", address)
		channel, requests, failure := offer.Accept()
		if err != nil || failure != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		go func() {
			_, _ = io.Copy(conn, channel)
			conn.Close()
		}()
		_, _ = io.Copy(channel, conn)
		channel.Close()
	}
}
