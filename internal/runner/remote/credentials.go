// Package remote reaches git servers with the credentials of a Stack or Project.
package remote

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/proc"
)

// Credential opens one host.
type Credential struct {
	Host string
	// Token is empty without HTTPS credentials.
	Username, Token, CertificateAuthority string
	// PrivateKey is empty without SSH credentials.
	PrivateKey, KnownHosts string
	Jump                   *Jump
}

// Jump is an SSH server on the way to the host.
type Jump struct {
	Host, User, PrivateKey string
	Port                   int32
}

// Git's own store matches on the port too, which a Credential does not name.
const helper = `[ "$1" = get ] || exit 0
while IFS== read -r key value; do
  case $key in protocol) protocol=$value ;; host) host=${value%:[0-9]*} ;; esac
done
host=$(printf %s "$host" | tr A-Z a-z 2>/dev/null || printf %s "$host")
file=${0%/*}/$protocol-$host
if [ -f "$file" ]; then
  printf '%s\n' "$(cat "$file")"
elif [ -f "${0%/*}/https-$host" ]; then
  echo "yuba: The token for $host is not sent over plain http://, unless source.git.url itself starts with http://$host. Use an https:// address." >&2
else
  echo "yuba: gitCredentials has no token for the host $host." >&2
fi
`

// Environment writes the credentials into dir, and returns the variables that make git use them.
// A token travels over plain HTTP only if source, the user's own address, says http://.
func Environment(dir, source string, credentials []Credential, base proc.Env) (proc.Env, error) {
	env := proc.Env{"GIT_TERMINAL_PROMPT": "0"}
	if len(credentials) == 0 {
		return env, nil
	}
	files := map[string]string{}
	var ssh strings.Builder
	for i, credential := range credentials {
		if err := credential.check(); err != nil {
			return nil, err
		}
		if credential.Token != "" {
			answer := "username=" + cmp.Or(credential.Username, "x-access-token") + "\npassword=" + strings.TrimSpace(credential.Token)
			host := strings.ToLower(credential.Host)
			if name, _, err := net.SplitHostPort(host); err == nil {
				return nil, fmt.Errorf("gitCredentials: the host %s has a port, and would match no address. Write %s", host, name)
			}
			files["https-"+host] = answer
			if address, err := url.Parse(source); err == nil && address.Scheme == "http" && strings.EqualFold(address.Hostname(), host) {
				files["http-"+host] = answer
			}
		}
		if credential.CertificateAuthority != "" {
			files["authorities"] += unixText(credential.CertificateAuthority)
		}
		if credential.PrivateKey != "" {
			credential.configureSSH(&ssh, dir, strconv.Itoa(i), files)
		}
	}
	files["helper"] = helper
	count, _ := strconv.Atoi(base["GIT_CONFIG_COUNT"])
	env["GIT_CONFIG_COUNT"] = strconv.Itoa(count + 1)
	env[fmt.Sprint("GIT_CONFIG_KEY_", count)] = "credential.helper"
	env[fmt.Sprint("GIT_CONFIG_VALUE_", count)] = "!sh " + shellQuote(filepath.Join(dir, "helper"))
	if ssh.Len() > 0 {
		files["ssh_config"] = ssh.String() + "Host *\n  BatchMode yes\n  StrictHostKeyChecking yes\n  IdentitiesOnly yes\n  UpdateHostKeys no\n  ConnectTimeout 30\n"
		env["GIT_SSH_COMMAND"] = "ssh -F " + shellQuote(filepath.Join(dir, "ssh_config"))
	}
	if files["authorities"] != "" {
		system, _ := os.ReadFile(cmp.Or(base["GIT_SSL_CAINFO"], "/etc/ssl/certs/ca-certificates.crt"))
		files["authorities"] += string(system)
		env["GIT_SSL_CAINFO"] = filepath.Join(dir, "authorities")
	}
	err := os.MkdirAll(dir, 0o700)
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return env, err
}

func (c Credential) configureSSH(config *strings.Builder, dir, id string, files map[string]string) {
	files["hosts-"+id] = unixText(c.KnownHosts)
	identify := func(keyFile, key string) {
		files[keyFile] = unixText(key)
		fmt.Fprintf(config, "  IdentityFile \"%s\"\n  UserKnownHostsFile \"%s\"\n", filepath.Join(dir, keyFile), filepath.Join(dir, "hosts-"+id))
	}
	fmt.Fprintf(config, "Host %s\n", c.Host)
	identify("key-"+id, c.PrivateKey)
	if c.Jump != nil {
		fmt.Fprintf(config, "  ProxyJump yuba-jump-%s\nHost yuba-jump-%[1]s\n  HostName %s\n  User %s\n  Port %d\n", id, c.Jump.Host, c.Jump.User, cmp.Or(c.Jump.Port, 22))
		identify("jump-key-"+id, cmp.Or(c.Jump.PrivateKey, c.PrivateKey))
	}
}

// check repeats the API server's validation, since these words go into ssh's configuration.
func (c Credential) check() error {
	words := []string{c.Host}
	if c.Jump != nil {
		words = append(words, c.Jump.Host, c.Jump.User)
	}
	for _, word := range words {
		if word == "" || word[0] == '-' || strings.Trim(strings.ToLower(word), "abcdefghijklmnopqrstuvwxyz0123456789._:-") != "" {
			return fmt.Errorf("%q is not a host or user name", word)
		}
	}
	if strings.ContainsAny(c.Username+strings.TrimSpace(c.Token), "\r\n") {
		return fmt.Errorf("the user name or token for %s has several lines", c.Host)
	}
	return nil
}

// unixText mends what makes ssh refuse a key: a byte-order mark, CRLF, or no last newline.
func unixText(text string) string {
	return string(bytes.TrimSpace(bytes.ReplaceAll(fsutil.TrimBOM([]byte(text)), []byte("\r\n"), []byte("\n")))) + "\n"
}

func shellQuote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
