package provider

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/yuba/yuba/internal/proc"
)

// The limits are those of the plugin library that tofu uses.
const (
	startLimit    = time.Minute
	shutdownLimit = 2 * time.Second
)

var errHandshake = errors.New("the provider does not speak protocol 5 or 6 on a Unix socket")

// process is one real provider.
type process struct {
	name string
	// ready is closed once conn and protocol are set, or failure is.
	ready    chan struct{}
	conn     *grpc.ClientConn
	protocol int
	failure  error

	system *os.Process
	exited chan struct{}
	// abandon ends the wait for a process that has not come up.
	abandon func()
	stderr  crashRecorder

	borrowers  atomic.Int32
	described  sync.Once
	validating sync.Mutex
	validated  *call
}

func failedProcess(err error) *process {
	p := &process{ready: make(chan struct{}), failure: err}
	close(p.ready)
	return p
}

func (s *session) startProcess(pkg *installed) *process {
	ctx, abandon := context.WithTimeout(context.Background(), startLimit)
	p := &process{name: filepath.Base(pkg.program), ready: make(chan struct{}), exited: make(chan struct{}), abandon: abandon}
	go func() {
		defer close(p.ready)
		defer abandon()
		if err := s.launch(ctx, p, pkg); err != nil {
			p.failure = fmt.Errorf("cannot start %s: %w", pkg.address, err)
		}
	}()
	return p
}

func (s *session) launch(ctx context.Context, p *process, pkg *installed) error {
	// Tofu may have waited for a lock or an answer since the package was checked.
	if digest, err := s.proxy.digest(pkg.dir); err != nil || digest != pkg.digest {
		return errChecksum
	}
	greeting := firstLine{line: make(chan string, 1)}
	cmd := exec.Command(pkg.program)
	cmd.Dir, cmd.Env = s.w.cmd.Dir, s.providerEnv(pkg).List()
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &greeting, &p.stderr, shutdownLimit
	if file, ok := s.w.cmd.Stdin.(*os.File); ok {
		cmd.Stdin = file
	}
	// As under tofu, a provider's helpers can prompt on the terminal, and get the interrupt.
	cmd.SysProcAttr = processAttributes()
	cmd.SysProcAttr.Setsid = !s.w.cmd.SharesTerminal()
	if err := p.spawn(s.ctx, cmd); err != nil {
		return err
	}
	select {
	case line := <-greeting.line:
		return p.connect(line)
	case <-p.exited:
		return fmt.Errorf("it ended with %s", cmd.ProcessState)
	case <-ctx.Done():
		return errors.New("it did not come up in time")
	}
}

func (s *session) providerEnv(pkg *installed) proc.Env {
	env := s.w.tofuEnv().With(proc.Env{
		"PWD":                      s.w.cmd.Dir,
		"TF_PLUGIN_MAGIC_COOKIE":   "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
		"PLUGIN_PROTOCOL_VERSIONS": "5,6",
		"PLUGIN_MIN_PORT":          "10000",
		"PLUGIN_MAX_PORT":          "25000",
		"PLUGIN_UNIX_SOCKET_DIR":   s.socketDir,
	})
	// Nobody asked for logs, yet providers would write them all for tofu to throw away.
	own := "TF_LOG_PROVIDER_" + strings.ToUpper(strings.ReplaceAll(path.Base(pkg.address), "-", "_"))
	for _, name := range []string{own, "TF_LOG_SDK", "TF_LOG_SDK_PROTO", "TF_LOG_SDK_FRAMEWORK", "TF_LOG_SDK_HELPER_SCHEMA", "TF_LOG_SDK_MUX"} {
		env[name] = "off"
	}
	if s.tuned != nil && s.started.Add(1) <= tunedProviders {
		env["GOGC"], env["GOMEMLIMIT"] = providerGarbage, s.tuned["GOMEMLIMIT"]
	}
	delete(env, "PLUGIN_CLIENT_CERT")
	delete(env, "PLUGIN_MULTIPLEX_GRPC")
	return env
}

func (p *process) spawn(interrupted context.Context, cmd *exec.Cmd) error {
	started := make(chan error)
	go func() {
		// The signal for a parent's death is sent when the thread that started the child ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		p.system = cmd.Process
		started <- err
		if err != nil {
			return
		}
		defer close(p.exited)
		if cmd.SysProcAttr.Setsid && interrupted.Err() == nil {
			defer context.AfterFunc(interrupted, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) })()
		}
		_ = cmd.Wait()
	}()
	return <-started
}

// parseGreeting reads CORE|PROTOCOL|NETWORK|ADDRESS|grpc|CERTIFICATE.
func parseGreeting(line string) (protocol int, socket string, err error) {
	parts := append(strings.Split(strings.TrimSpace(line), "|"), "")
	if len(parts) < 6 || parts[0] != "1" || parts[1] != "5" && parts[1] != "6" || parts[2] != "unix" || parts[4] != "grpc" || parts[5] != "" {
		return 0, "", errHandshake
	}
	protocol, err = strconv.Atoi(parts[1])
	return protocol, parts[3], err
}

func (p *process) connect(greeting string) error {
	protocol, socket, err := parseGreeting(greeting)
	if err != nil {
		return err
	}
	// Older providers ignore the folder that they are given.
	if err := os.Chmod(socket, 0o600); err != nil {
		return err
	}
	p.conn, err = grpc.NewClient("passthrough:///localhost",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, "unix", socket)
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithIdleTimeout(0), grpc.WithDisableRetry(),
		grpc.WithInitialWindowSize(flowWindow), grpc.WithInitialConnWindowSize(flowWindow),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(rawCodec{}), grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return err
	}
	p.protocol = protocol
	go p.drainOutput()
	return nil
}

// drainOutput reads what the provider prints, which would otherwise block it. Tofu shows that
// only in its log.
func (p *process) drainOutput() {
	stream, err := p.conn.NewStream(context.Background(), &grpc.StreamDesc{ServerStreams: true}, "/plugin.GRPCStdio/StreamStdio")
	if err != nil {
		return
	}
	var request, chunk []byte
	for err = stream.SendMsg(&request); err == nil; {
		err = stream.RecvMsg(&chunk)
	}
}

func (p *process) await(ctx context.Context) error {
	select {
	case <-p.ready:
		return p.failure
	case <-ctx.Done():
		return ctx.Err()
	}
}

// end asks the process to leave, kills it if it stays, and returns the report of its crash, if any.
func (p *process) end() string {
	p.abandon()
	<-p.ready
	if p.system == nil {
		return ""
	}
	if p.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), shutdownLimit)
		defer cancel()
		_, _ = call{method: "/plugin.GRPCController/Shutdown"}.invoke(ctx, p.conn)
		_ = p.conn.Close()
		select {
		case <-p.exited:
		case <-ctx.Done():
		}
	}
	_ = p.system.Kill()
	<-p.exited
	return p.stderr.report(p.name)
}
