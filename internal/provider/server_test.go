package provider

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/yuba/yuba/internal/cache"
	"github.com/yuba/yuba/internal/fsutil"
)

func TestEachConfigurationHasItsOwnProcess(t *testing.T) {
	t.Parallel()
	tofu := attachFake(t, fakeStack(t, "6"))
	east, west, idle := tofu.instance(), tofu.instance(), tofu.instance()
	tofu.call(idle, "GetProviderSchema", "")
	tofu.call(east, "ValidateProviderConfig", "east")
	tofu.call(west, "ValidateProviderConfig", "west")
	tofu.call(east, "ConfigureProvider", "east")
	tofu.call(west, "ConfigureProvider", "west")

	var pids []int
	for conn, want := range map[*grpc.ClientConn]string{
		east: "ValidateProviderConfig(east) ValidateProviderConfig(west) ValidateProviderConfig(east) ConfigureProvider(east) ",
		west: "ValidateProviderConfig(west) ConfigureProvider(west) ",
		idle: "",
	} {
		// The fake does not waive the schema call, so every process must get that first.
		pid, history, _ := strings.Cut(tofu.call(conn, "CallFunction", ""), " ")
		if want = "GetProviderSchema() " + want + "CallFunction()"; history != want {
			t.Errorf("the process saw %s, want %s", history, want)
		}
		pids = append(pids, must(strconv.Atoi(pid)))
	}
	dir := filepath.Dir(tofu.socket)
	if mode := must(os.Stat(dir)).Mode().Perm(); mode != 0o700 {
		t.Errorf("the sockets' folder has mode %v", mode)
	}
	tofu.detach()
	for _, pid := range pids {
		if syscall.Kill(pid, 0) == nil {
			t.Errorf("process %d is left", pid)
		}
	}
	if fsutil.Exists(dir) {
		t.Error("the sockets are left")
	}
}

func TestAnUnofficialProviderIsAskedForItsSchemaInEachRun(t *testing.T) {
	t.Parallel()
	cmd := fakeStack(t, "6")
	for run := range 2 {
		tofu := attachFake(t, cmd)
		tofu.call(tofu.instance(), "GetProviderSchema", "")
		if len(must(os.ReadDir(filepath.Dir(tofu.socket)))) < 2 {
			t.Errorf("run %d started no provider", run)
		}
		tofu.detach()
	}
}

func TestSchemasAreTrimmedAndCachedByEnvironment(t *testing.T) {
	t.Parallel()
	cmd := fakeStackOf(t, "6", "registry.opentofu.org/hashicorp/fake")
	for _, c := range []struct {
		setting, input string
		starts         bool
	}{{"one", "a", true}, {"one", "b", false}, {"two", "b", true}, {"one", "c", false}} {
		cmd.Env["FAKE_SETTING"], cmd.Env["TF_VAR_input"] = c.setting, c.input
		tofu := attachFake(t, cmd)
		got := tofu.call(tofu.instance(), "GetProviderSchema", "")
		if want := string(field(1, []byte(c.setting))) + string(typeEntry(2, "fake_used")); got != want {
			t.Errorf("%+v: the schema is %q, want %q", c, got, want)
		}
		if started := len(must(os.ReadDir(filepath.Dir(tofu.socket)))) > 1; started != c.starts {
			t.Errorf("%+v: a provider started: %t", c, started)
		}
		tofu.detach()
	}
}

func TestStreamsStatusAndCancellationPassThrough(t *testing.T) {
	t.Parallel()
	tofu := attachFake(t, fakeStack(t, "6"))
	conn, both := tofu.instance(), &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}

	stream := must(conn.NewStream(metadata.AppendToOutgoingContext(t.Context(), "trace", "abc"), both, "/tfplugin6.Provider/Echo"))
	var got []byte
	for _, message := range [][]byte{[]byte("small"), bytes.Repeat([]byte("large"), 2<<20), {}} {
		must(0, stream.SendMsg(&message))
		if err := stream.RecvMsg(&got); err != nil || !bytes.Equal(got, message) {
			t.Fatalf("%d bytes came back as %d: %v", len(message), len(got), err)
		}
	}
	must(0, stream.CloseSend())
	if end := status.Convert(stream.RecvMsg(&got)); end.Code() != codes.DataLoss || end.Message() != "the provider's own words" {
		t.Errorf("the stream ended with %v", end)
	}
	if seen := stream.Trailer()["seen"]; len(seen) != 1 || seen[0] != "abc" {
		t.Errorf("the trailer is %v", stream.Trailer())
	}

	ctx, cancel := context.WithCancel(t.Context())
	must(0, must(conn.NewStream(ctx, both, "/tfplugin6.Provider/Hang")).RecvMsg(&got))
	cancel()
	tofu.call(conn, "AwaitCancel", "")
}

func TestACrashIsReported(t *testing.T) {
	t.Parallel()
	var stderr strings.Builder
	cmd := fakeStack(t, "6")
	cmd.Stderr = &stderr
	tofu := attachFake(t, cmd)
	conn := tofu.instance()
	for _, name := range []string{"Crash", "ApplyResourceChange"} {
		if _, err := (call{method: "/tfplugin6.Provider/" + name}).invoke(t.Context(), conn); status.Code(err) != codes.Unavailable {
			t.Errorf("%s gave %v", name, err)
		}
	}
	tofu.detach()
	for _, want := range []string{"Stack trace from the terraform-provider-fake plugin", "panic: made to crash", "serveFake"} {
		if !strings.Contains(stderr.String(), want) {
			t.Errorf("the report lacks %q:\n%s", want, &stderr)
		}
	}
}

func TestOneUnfitProviderLeavesAllToTofu(t *testing.T) {
	t.Parallel()
	cmd := fakeStack(t, "7")
	if _, err := New(cache.Open(cmd.Env)).open(t.Context(), cmd, nil, nil); !errors.Is(err, errHandshake) {
		t.Errorf("with an unknown protocol: %v", err)
	}
	cmd = fakeStack(t, "6")
	installFake(cmd, "registry.opentofu.org/hashicorp/fake")
	cmd.Args = []string{"apply", "-var", "a=b"}
	if _, err := New(cache.Open(cmd.Env)).open(t.Context(), cmd, nil, nil); err == nil || !strings.Contains(err.Error(), "side by side") {
		t.Errorf("with an apply that plans first: %v", err)
	}
}

func TestAPackageIsCheckedAgainAtEachStart(t *testing.T) {
	t.Parallel()
	cmd := fakeStack(t, "6")
	tofu := attachFake(t, cmd)
	tofu.call(tofu.instance(), "ConfigureProvider", "")
	pkg := newWorkdir(cmd).packageDir(lockEntry{address: fakeAddress, version: "1.0.0"})
	must(0, os.WriteFile(filepath.Join(pkg, "added"), nil, 0o644))
	_, err := call{method: "/tfplugin6.Provider/ConfigureProvider"}.invoke(t.Context(), tofu.instance())
	if err == nil || !strings.Contains(err.Error(), errChecksum.Error()) {
		t.Fatal(err)
	}
}
