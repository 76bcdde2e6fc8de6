//go:build e2e && linux

package aws

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/yuba/yuba/internal/cluster/aws/fleet"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/testenv"
)

const elevenMonths = 335 * 24 * time.Hour

// servesAt shakes hands with the API server and with both of etcd's ports, as a client whose clock says then.
func (m *machine) servesAt(then time.Time) (err error) {
	pki := m.disk + "/etc/kubernetes/pki/"
	client := must(tls.LoadX509KeyPair(pki+"etcd/peer.crt", pki+"etcd/peer.key"))
	for port, ca := range map[string]string{"6443": "ca.crt", "2379": "etcd/ca.crt", "2380": "etcd/ca.crt"} {
		config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{client}, Time: func() time.Time { return then }}
		config.RootCAs.AppendCertsFromPEM(must(os.ReadFile(pki + ca)))
		conn, failure := tls.Dial("tcp", m.Address+":"+port, config)
		if err = errors.Join(err, failure); failure == nil {
			conn.Close()
		}
	}
	return err
}

func (m *machine) starts(pod string) int {
	return strings.Count(m.read("machine.log"), "kubelet: started "+pod+"\n")
}

// renew boots the control planes with their clocks eleven months ahead. No step can follow that needs the true time.
func (l *life) renew(t *testing.T) {
	planes := l.running(fleet.ControlPlane)
	ahead := l.t.TempDir()
	for _, name := range []string{"etcd", "kubeadm", "kube-apiserver", "kube-controller-manager", "helm"} {
		copyAhead(t, testenv.Tool(t, name), ahead+"/"+name, elevenMonths)
	}
	copyAhead(t, testenv.Yuba(t), ahead+"/yuba", elevenMonths)
	for _, m := range planes {
		l.powerOff(m)
		// A machine's disk is the first folder on its PATH.
		for _, name := range []string{"yuba", "etcd", "kube-apiserver", "kube-controller-manager"} {
			check(errors.Join(os.RemoveAll(m.disk+"/"+name), os.Symlink(ahead+"/"+name, m.disk+"/"+name)))
		}
		m.install("helm", "exec '"+ahead+"/helm' \"$@\"")
		m.install("kubeadm", "echo kubeadm is broken >&2; exit 1")
	}
	l.powerOn(planes...)
	sh := l.shell
	sh.T = t
	yuba := func(args ...string) string {
		return sh.Run(ahead+"/yuba", append([]string{"cluster", "--non-interactive"}, args...)...)
	}

	// Until kubeadm works, the cluster serves with its old certificates.
	eventually(t, "a kubeconfig", func() error {
		if outcome := sh.Try(ahead+"/yuba", "cluster", "kubeconfig", "--out", "later.conf"); outcome.Code != 0 {
			return errors.New(outcome.Stderr)
		}
		return nil
	})
	yesterdays := l.api
	l.api = must(openAPI(filepath.Join(sh.Dir, "later.conf")))
	l.api.client.Transport.(*http.Transport).TLSClientConfig.Time = func() time.Time { return time.Now().Add(elevenMonths) }
	eventually(t, "the API", func() error { return l.api.call(http.MethodGet, "/readyz", nil, nil) })
	_, err := yesterdays.names(configMaps)
	same(t, "by the API server's clock, a kubeconfig for 24 hours has expired", strings.Contains(fmt.Sprint(err), "Unauthorized"), true)
	// Certificates from before this step have all ended by then.
	then := time.Now().AddDate(0, 0, 366)
	before := map[string]int{}
	for _, m := range planes {
		eventually(t, "a year from now, without a renewal", func() error {
			if err := m.servesAt(then); strings.Count(fmt.Sprint(err), "has expired") != 3 {
				return fmt.Errorf("the handshakes give: %w", err)
			}
			return nil
		})
	}
	t.Run("health warns meanwhile", func(t *testing.T) {
		eventually(t, "the warning", func() error {
			outcome := sh.Try(ahead+"/yuba", "cluster", "health", "--timeout", "10s")
			if wantFailure(t, outcome, "not healthy"); strings.Count(outcome.Stderr, "and were not renewed") != 3 || strings.Contains(outcome.Stdout, "unhealthy") {
				return errors.New(outcome.Stdout + outcome.Stderr)
			}
			return nil
		})
	})

	// The real kubelet writes this, and may do so after the set-up.
	const rotated = "kubelet/pki/kubelet-client-current.pem"
	testenv.Write(t, planes[0].disk, "-- lib/"+rotated+" --\n")
	stopWriting, stopWatching := l.keepWriting(t), watchServers(t, planes)
	for _, m := range planes {
		for _, pod := range []string{"etcd", "kube-apiserver", "kube-controller-manager"} {
			before[m.ID+pod] = m.starts(pod)
		}
		m.install("kubeadm", "exec '"+ahead+"/kubeadm' \"$@\"")
	}
	for _, m := range planes {
		eventually(t, "the restart", m.logged("restarted the control plane with its new certificates"))
	}
	stopWriting()
	same(t, "the most API servers that were down at once", stopWatching(), 1)
	yuba("health", "--timeout", patience.String())
	l.checkWrites(t)
	for _, m := range planes {
		same(t, "a handshake 22 months from now", m.servesAt(time.Now().Add(2*elevenMonths)), nil)
		for pod, restarted := range map[string]bool{"etcd": false, "kube-apiserver": true, "kube-controller-manager": true} {
			same(t, pod+" restarted", m.starts(pod) > before[m.ID+pod], restarted)
		}
	}
	eventually(t, "the kubelet's own certificate", func() error {
		if !strings.Contains(planes[0].read("etc/kubernetes/kubelet.conf"), rotated) {
			return errors.New("kubelet.conf does not name it")
		}
		return nil
	})
	same(t, "an upgrade", yuba("upgrade"), "Every node is up to date.\n")
}

// install replaces one of the programs that the agent has downloaded.
func (m *machine) install(name, script string) {
	check(fsutil.WriteAtomic(m.disk+"/lib/yuba/bin/"+name, []byte("#!/bin/sh\n"+script+"\n"), 0o755))
}

// watchServers counts the API servers that refuse connections. A slow answer is no outage.
func watchServers(t *testing.T, planes []*machine) (stop func() (mostDown int)) {
	down := func(m *machine) bool {
		conn, err := net.Dial("tcp", m.Address+":6443")
		if err == nil {
			conn.Close()
		}
		return errors.Is(err, syscall.ECONNREFUSED)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var watcher sync.WaitGroup
	most := 0
	watcher.Go(func() {
		for fleet.Sleep(ctx, 200*time.Millisecond) == nil {
			most = max(most, len(slices.DeleteFunc(slices.Clone(planes), func(m *machine) bool { return !down(m) })))
		}
	})
	return func() int {
		cancel()
		watcher.Wait()
		return most
	}
}
