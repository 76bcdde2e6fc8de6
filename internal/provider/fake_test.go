package provider

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/mod/sumdb/dirhash"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/yuba/yuba/internal/cache"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/testenv"
)

// The test binary doubles as a provider, for what no real one does on request.
func TestMain(m *testing.M) {
	if os.Getenv("TF_PLUGIN_MAGIC_COOKIE") != "" {
		serveFake()
		return
	}
	os.Exit(m.Run())
}

func field(number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value)
}

func typeEntry(number protowire.Number, name string) []byte {
	return field(number, append(field(1, []byte(name)), field(2, []byte("the schema of "+name))...))
}

func serveFake() {
	socket := filepath.Join(os.Getenv("PLUGIN_UNIX_SOCKET_DIR"), fmt.Sprint("plugin", os.Getpid()))
	listener, err := net.Listen("unix", socket)
	if err != nil {
		panic(err)
	}
	var mu sync.Mutex
	var history []string
	cancelled := make(chan struct{})
	handle := func(_ any, stream grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(stream)
		name := path.Base(method)
		switch name {
		case "StreamStdio":
			return nil
		case "Shutdown":
			os.Exit(0)
		case "Echo":
			return echo(stream)
		case "Hang":
			_ = stream.SendMsg(&[]byte{})
			<-stream.Context().Done()
			close(cancelled)
			return nil
		case "AwaitCancel":
			<-cancelled
		case "Crash":
			panic("made to crash")
		}
		return answer(stream, func(request []byte) ([]byte, error) {
			mu.Lock()
			defer mu.Unlock()
			history = append(history, name+"("+string(request)+")")
			if name == "GetProviderSchema" {
				return append(append(field(1, []byte(os.Getenv("FAKE_SETTING"))), typeEntry(2, "fake_used")...), typeEntry(2, "fake_other")...), nil
			}
			return fmt.Appendf(nil, "%d %s", os.Getpid(), strings.Join(history, " ")), nil
		})
	}
	fmt.Printf("1|%s|unix|%s|grpc|\n", os.Getenv("FAKE_PROTOCOL"), socket)
	_ = grpc.NewServer(grpc.UnknownServiceHandler(handle), grpc.ForceServerCodec(rawCodec{}), grpc.MaxRecvMsgSize(1<<30)).Serve(listener)
}

func echo(stream grpc.ServerStream) error {
	stream.SetTrailer(metadata.MD{"seen": metadata.ValueFromIncomingContext(stream.Context(), "trace")})
	for {
		var message []byte
		if stream.RecvMsg(&message) != nil {
			return status.Error(codes.DataLoss, "the provider's own words")
		}
		_ = stream.SendMsg(&message)
	}
}

const fakeAddress = "example.test/acme/fake"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fakeStack is a plan command in a folder where the fake provider is installed.
func fakeStack(t *testing.T, protocol string) proc.Cmd { return fakeStackOf(t, protocol, fakeAddress) }

func fakeStackOf(t *testing.T, protocol, address string) proc.Cmd {
	dir := testenv.Files(t, `-- main.tf --
terraform {
  required_providers {
    fake = { source = "`+address+`" }
  }
}
resource "fake_used" "a" {}
`)
	cmd := proc.Cmd{Path: testenv.Tool(t, "tofu"), Args: []string{"plan"}, Dir: dir, Env: testenv.Env(t), Stderr: io.Discard}
	cmd.Env["FAKE_PROTOCOL"] = protocol
	installFake(cmd, address)
	return cmd
}

func installFake(cmd proc.Cmd, address string) {
	w := newWorkdir(cmd)
	pkg := w.packageDir(lockEntry{address: address, version: "1.0.0"})
	must(0, os.MkdirAll(pkg, 0o755))
	must(0, os.Symlink(must(os.Executable()), filepath.Join(pkg, "terraform-provider-fake")))
	lock := fmt.Appendf(must(readLockText(w.lockFile())), "provider %q {\n  version = \"1.0.0\"\n  hashes = [%q]\n}\n",
		address, must(dirhash.HashDir(pkg, "", dirhash.Hash1)))
	must(0, os.WriteFile(w.lockFile(), lock, 0o644))
}

// fakeTofu makes the calls that tofu would.
type fakeTofu struct {
	t      *testing.T
	socket string
	detach func()
}

func attachFake(t *testing.T, cmd proc.Cmd) fakeTofu {
	p := New(cache.Open(cmd.Env))
	p.TrimAlways()
	s := must(p.open(t.Context(), cmd, nil, nil))
	var targets map[string]reattach
	must(0, json.Unmarshal([]byte(s.env[reattachVariable]), &targets))
	detach := sync.OnceFunc(s.close)
	t.Cleanup(detach)
	return fakeTofu{t, slices.Collect(maps.Values(targets))[0].Addr.String, detach}
}

func (f fakeTofu) instance() *grpc.ClientConn {
	conn := must(grpc.NewClient("unix://"+f.socket, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(rawCodec{}), grpc.MaxCallRecvMsgSize(1<<30))))
	f.t.Cleanup(func() { conn.Close() })
	return conn
}

func (f fakeTofu) call(conn *grpc.ClientConn, name, request string) string {
	return string(must(call{"/tfplugin6.Provider/" + name, []byte(request)}.invoke(f.t.Context(), conn)))
}
