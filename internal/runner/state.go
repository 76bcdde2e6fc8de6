package runner

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/engine"
	"github.com/yuba/yuba/internal/moves"
	"github.com/yuba/yuba/internal/runner/protocol"
	"github.com/yuba/yuba/internal/tofu"
)

type pulledState struct {
	Lineage   string
	Serial    int64
	Outputs   protocol.Outputs
	Resources []struct {
		Mode, Type string
		Instances  []struct{ Attributes json.RawMessage }
	}
}

func (s *pulledState) record() v1alpha1.StateRecord {
	// A move adds to the lineage, and it is the same state still.
	lineage, _, _ := strings.Cut(s.Lineage, moves.RecordMark)
	record := v1alpha1.StateRecord{Lineage: lineage, Serial: s.Serial}
	for _, resource := range s.Resources {
		if resource.Mode == "managed" {
			record.Resources += int32(len(resource.Instances))
		}
	}
	return record
}

const (
	maxObjects = 10_000
	// maxState leaves an apply room to grow the state by half.
	maxState = 20 << 20
)

func (s *pulledState) contents() *protocol.Contents {
	contents := &protocol.Contents{Resources: s.record().Resources}
	for _, resource := range s.Resources {
		for _, instance := range resource.Instances {
			var names struct{ ARN, ID string }
			_ = json.Unmarshal(instance.Attributes, &names) // Without either, all its attributes name it.
			identity := string(instance.Attributes)
			if name := cmp.Or(names.ARN, names.ID); name != "" && name != "none" && name != "-" {
				identity = name
			}
			if sum := sha256.Sum256([]byte(resource.Type + " " + identity)); resource.Mode == "managed" && len(contents.Objects) < maxObjects {
				contents.Objects = append(contents.Objects, hex.EncodeToString(sum[:6]))
			}
		}
	}
	return contents
}

// inSession uses the rollout's session while that is open, since it holds the folder's lock.
func (r *runner) inSession(ctx context.Context, req engine.Request, use func(*engine.Session) error) error {
	if r.worker.Session != nil {
		return use(r.worker.Session)
	}
	session, err := r.engine.Open(ctx, req)
	if err != nil {
		return err
	}
	return errors.Join(use(session), session.Close())
}

// quietly runs a tofu command without hooks or output.
func (r *runner) quietly(ctx context.Context, command string, args ...string) (output []byte, err error) {
	err = r.inSession(ctx, r.command(command, args...), func(session *engine.Session) (err error) {
		output, err = session.Capture(ctx, command, args)
		return err
	})
	return output, err
}

func (r *runner) pullState(ctx context.Context) (*pulledState, error) {
	state := &pulledState{}
	pulled, err := r.quietly(ctx, "state", "pull")
	if err == nil && bytes.Contains(pulled, []byte("{")) {
		err = json.Unmarshal(tofu.JSONIn(pulled), state)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the state: %w", err)
	}
	r.report.Contents = state.contents()
	for _, output := range state.Outputs {
		if output.Sensitive {
			r.secrets.AddJSON(decoded(output.Value))
		}
	}
	return state, nil
}

func decoded(raw json.RawMessage) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // It has been parsed once already.
	return value
}

// checkState warns if the backend no longer has the state that the last apply left.
func (r *runner) checkState(ctx context.Context) (warning string, err error) {
	expected := r.request.State
	state, err := r.pullState(ctx)
	switch {
	case err != nil:
		return "", err
	case r.gateway != nil && r.gateway.Size() > maxState && !r.request.Destroy:
		return "", fmt.Errorf("the state takes %d MiB compressed, and the cluster keeps states of up to %d MiB. Nothing was applied. "+
			"Save it with `yuba state pull --stack %s`, set spec.backend, and write it there with `yuba state push --stack %[3]s`", r.gateway.Size()>>20, maxState>>20, r.request.Stack)
	case expected.Lineage == "" && r.request.Destroy && r.report.Contents.Resources > 0:
		return fmt.Sprintf("This Stack has finished no apply, so something else may have made the %d resources of its state.", r.report.Contents.Resources), nil
	case expected.Lineage == "" || expected.Resources == 0:
		return "", nil
	case state.record().Lineage != expected.Lineage:
		return fmt.Sprintf("This is not the state that the last apply left, which had %d resources: it was deleted or replaced, or the backend has changed. "+
			"Applying may create them a second time.", expected.Resources), nil
	case state.Serial < expected.Serial:
		return fmt.Sprintf("The state has gone back from serial %d to %d, so it may lack what was applied since.", expected.Serial, state.Serial), nil
	}
	return "", nil
}

// readOutcome reports the state that an apply left, and its outputs if it succeeded.
func (r *runner) readOutcome(ctx context.Context, succeeded bool) error {
	state, err := r.pullState(ctx)
	if err != nil {
		return err
	}
	r.report.State = new(state.record())
	if r.usesSecret {
		r.report.State.SecretName = r.request.Inputs.StateSecret.Name()
	}
	if !succeeded {
		return nil
	}
	if left := r.report.State.Resources; r.request.Destroy && left > 0 {
		return fmt.Errorf("the destroy has left %d resources in the state, as an ignored error or a -target would", left)
	}
	r.report.Outputs = protocol.Outputs{}
	for name, output := range state.Outputs {
		// Tofu does not know that a variable came from a Secret.
		output.Sensitive = output.Sensitive || r.secrets.Holds(string(output.Value))
		r.report.Outputs[name] = output
	}
	return nil
}

// secureState finds out whether the backend has all that an apply did, and rescues the state if not.
func (r *runner) secureState(ctx context.Context, applyFailure error) error {
	failure, fromTofu := errors.AsType[*tofu.Failure](applyFailure)
	r.report.StateSaved = !fromTofu || !failure.Unsafe()
	if r.report.StateSaved || failure.UnsavedFile == "" {
		return nil
	}
	path := failure.UnsavedFile
	state, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	// The rescue comes first: the push may hang on the same backend until the grace period is over.
	r.say("The backend did not take the state. Rescuing it")
	rescueFailure := r.api.store(ctx, protocol.StateParts, protocol.Gzip(state))
	if r.report.Rescued = rescueFailure == nil; r.report.Rescued {
		rescueFailure = r.api.send(ctx, &r.report, false)
	}
	if err := r.pushState(ctx, path); err != nil {
		r.say("The backend still does not take it: %v", err)
		return errors.Join(errors.New("the backend did not take the state"), rescueFailure)
	}
	r.say("The backend has the state now")
	r.report.StateSaved, r.report.Rescued = true, false
	return nil
}

// pushState is never forced, so tofu refuses to replace a newer or an unrelated state.
func (r *runner) pushState(ctx context.Context, path string) error {
	return r.despiteDeadLock(ctx, func() error {
		return r.inSession(ctx, r.command("state", "push"), func(session *engine.Session) error { return session.Push(ctx, nil, path) })
	})
}

// restoreState gives the backend the state that an earlier Run rescued.
func (r *runner) restoreState(ctx context.Context) error {
	if r.request.RescuedParts == 0 {
		return nil
	}
	r.say("Restoring the rescued state")
	state, err := r.readRescued()
	path := filepath.Join(r.WorkDir, "rescued.tfstate")
	if err == nil {
		err = os.WriteFile(path, state, 0o600)
	}
	if err == nil {
		err = r.pushState(ctx, path)
	}
	if err != nil {
		return fmt.Errorf("nothing is planned until the rescued state is back in the backend, or its Secret is deleted: %w", err)
	}
	r.report.Restored = true
	return r.api.send(ctx, &r.report, false)
}

func (r *runner) readRescued() ([]byte, error) {
	var packed bytes.Buffer
	for i := range r.request.RescuedParts {
		part, err := os.ReadFile(filepath.Join(r.RequestDir, protocol.RescuedFile(i)))
		if err != nil {
			return nil, err
		}
		packed.Write(part)
	}
	return protocol.Gunzip(packed.Bytes())
}

// lockIn reads the lock that made tofu fail.
func lockIn(err error) tofu.Lock {
	if failure, ok := errors.AsType[*tofu.Failure](err); ok {
		return failure.Lock()
	}
	return tofu.Lock{}
}

// hasEnded goes by the lock's id or by a runner pod's name, since neither is used twice. Any other
// host may lock the state again while the user's annotation is still there.
func (r *runner) hasEnded(lock tofu.Lock) bool {
	host, ended := lock.Host(), r.request.EndedPods
	isRunner := slices.ContainsFunc([]protocol.Step{protocol.StepPlan, protocol.StepApply, protocol.StepCommand}, func(step protocol.Step) bool {
		return strings.Contains(host, "-"+string(step)+"-")
	})
	return lock.ID != "" && slices.Contains(ended, lock.ID) || isRunner && slices.Contains(ended, host)
}

// despiteDeadLock repeats an attempt that met the lock of a process that is known to have ended:
// an earlier runner's tofu, or this one's.
func (r *runner) despiteDeadLock(ctx context.Context, attempt func() error) error {
	began := time.Now()
	failure := attempt()
	lock := lockIn(failure)
	// Where a backend does not say who holds the lock, tofu shows the one that it has just asked for.
	leftHere := lock.Host() == r.report.Pod && lock.TakenBefore(began)
	if lock.ID == "" || !r.hasEnded(lock) && !leftHere {
		return failure
	}
	r.say("Breaking the lock of %s, which has ended", lock.Who)
	if _, err := r.quietly(ctx, "force-unlock", "-force", lock.ID); err != nil {
		return errors.Join(failure, err)
	}
	return attempt()
}

// breakDeadLeases goes to the Leases themselves. While a state is empty, that backend takes the lock in every
// command, so force-unlock could never break it. A pod that was killed in a move has left a lock on the other side too.
func (r *runner) breakDeadLeases(ctx context.Context) (err error) {
	if len(r.request.EndedPods) == 0 {
		return nil
	}
	if r.usesSecret {
		r.unlocked, err = r.breakLease(ctx, *r.request.Inputs.StateSecret)
	}
	for _, state := range r.request.Linked.All() {
		if _, failure := r.breakLease(ctx, state); !apierrors.IsNotFound(failure) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

func (r *runner) breakLease(ctx context.Context, state protocol.StateSecret) (broken bool, err error) {
	const infoKey = "app.terraform.io/lock-info"
	err = persist(ctx, func() error {
		lease, err := r.api.leases.Get(ctx, state.LeaseName(), metav1.GetOptions{})
		var info tofu.Lock
		if err != nil || lease.Spec.HolderIdentity == nil || json.Unmarshal([]byte(lease.Annotations[infoKey]), &info) != nil || !r.hasEnded(info) {
			return err
		}
		r.say("Breaking the lock of %s, which has ended", info.Who)
		lease.Spec.HolderIdentity, broken = nil, true
		delete(lease.Annotations, infoKey)
		_, err = r.api.leases.Update(ctx, lease, metav1.UpdateOptions{})
		return err
	})
	return broken, err
}
