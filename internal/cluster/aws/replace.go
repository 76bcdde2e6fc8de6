package aws

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/yuba/yuba/internal/cluster/aws/fleet"
)

// begin replaces a node from the first step on.
func (r *roll) begin(ctx context.Context, instance fleet.Instance) error {
	r.say("%s: checking the cluster's health", instance.ID)
	s, err := r.awaitFit(ctx, instance)
	if err != nil {
		return fmt.Errorf("the cluster is not healthy enough to lose a node, %w", err)
	}
	if !slices.Contains(ids(slices.Concat(s.planes, s.workers)), instance.ID) {
		r.say("%s: gone already", instance.ID)
		return r.note(ctx, fleet.Upgrade{})
	}
	others := slices.DeleteFunc(ids(s.members(instance.Group)), func(id string) bool { return id == instance.ID })
	if r.journal.Instance == instance.ID {
		others = r.journal.Others // its replacement may be there already
	}
	if err := r.note(ctx, fleet.Upgrade{Instance: instance.ID, Group: instance.Group, Stage: fleet.Draining, Others: others}); err != nil {
		return err
	}
	helper, err := s.quorate(instance.ID)
	if err != nil {
		return err
	}
	// One for each of a hundred workers would push the one from before the upgrade out of the bucket.
	if instance.Group == s.groups[0].Name || !r.snapshotted {
		reply, err := r.bucket.Ask(ctx, helper, fleet.Request{Action: fleet.ActionSnapshot, Reason: fleet.ReasonUpgrade}, r.Timeout)
		if err != nil {
			return fmt.Errorf("taking a snapshot: %w", err)
		}
		r.snapshotted = true
		r.say("%s: saved %s", instance.ID, r.bucket.URL(reply.Snapshot))
	}
	if !r.NoSurge {
		failed, err := r.surge(ctx)
		if failed != "" {
			return r.replaceFailedPlane(ctx, failed)
		} else if err != nil {
			return fmt.Errorf("it keeps its pods, because no healthy replacement has come. If the account has no room for one more instance, use --no-surge. Gave up %w", err)
		}
	}
	if err := r.drain(ctx, helper, instance.ID); err != nil {
		return fmt.Errorf("it stays cordoned, because it is not drained %w", err)
	}
	if err := r.advance(ctx, fleet.Removing); err != nil {
		return err
	}
	return r.finish(ctx)
}

// surge starts a node's replacement while the node still runs its pods, and has its vote. If a control
// plane's replacement is not worth waiting for, it returns that.
func (r *roll) surge(ctx context.Context) (failedPlane string, err error) {
	id := r.journal.Instance
	r.say("%s: starting its replacement", id)
	if err := r.await(ctx, min(r.Timeout, 2*time.Minute), func() error { return r.machines.Detach(ctx, id) }); err != nil {
		return "", err
	}
	err = r.await(ctx, r.Timeout, func() error {
		s, err := r.survey(ctx)
		if err != nil {
			return err
		}
		if slices.Contains(ids(s.members(r.journal.Group)), id) {
			return fmt.Errorf("%s has not left its group yet", id)
		}
		if r.journal.Group == s.groups[0].Name {
			if failed, found := r.failedReplacement(s); found {
				failedPlane = failed.ID
				return nil
			}
			return s.planeProblems()
		}
		if err := s.planeProblems(); err != nil {
			return err
		}
		if failed, found := r.failedReplacement(s); found {
			if err := r.discard(ctx, s, failed); err != nil {
				return err
			}
			return fmt.Errorf("%s was discarded", failed.ID)
		}
		return s.workerProblems(s.group(r.journal.Group), r.isReplacement)
	})
	return failedPlane, err
}

// replaceFailedPlane gives the journal to a failed replacement, which must leave etcd as any member does,
// and then returns to the detached node. If it is cut short, the next upgrade finds that node in no group.
func (r *roll) replaceFailedPlane(ctx context.Context, failed string) error {
	detached := r.journal
	if err := r.drain(ctx, detached.Instance, failed); err != nil {
		return err
	}
	next := fleet.Upgrade{Instance: failed, Group: detached.Group, Stage: fleet.Removing, Others: append(slices.Clone(detached.Others), detached.Instance)}
	if err := r.note(ctx, next); err != nil {
		return err
	}
	if err := r.finish(ctx); err != nil {
		return fmt.Errorf("%s: %w", failed, err)
	}
	return r.begin(ctx, fleet.Instance{ID: detached.Instance, Group: detached.Group})
}

// discard ends a worker that nothing waits for.
func (r *roll) discard(ctx context.Context, s survey, worker fleet.Instance) error {
	helper, err := s.quorate("")
	if err == nil {
		err = r.drain(ctx, helper, worker.ID)
	}
	if err == nil {
		err = r.end(ctx, worker.ID)
	}
	if err == nil {
		err = r.forget(ctx, s, worker.ID)
	}
	return err
}

func ids(instances []fleet.Instance) (list []string) {
	for _, instance := range instances {
		list = append(list, instance.ID)
	}
	return list
}

// awaitFit wants a healthy control plane. Before a worker goes, those of its group that have the
// new template must be Ready too; one with the old template may be what the upgrade is to cure.
func (r *roll) awaitFit(ctx context.Context, instance fleet.Instance) (s survey, err error) {
	err = r.await(ctx, min(r.Timeout, 2*time.Minute), func() (err error) {
		if s, err = r.survey(ctx); err != nil {
			return err
		}
		// Once it is detached, the group is short of its replacement, which the surge waits for.
		switch group, detached := s.group(instance.Group), s.isDetached(instance.ID); {
		case group.Role == fleet.Worker && !detached:
			return errors.Join(s.planeProblems(), s.workerProblems(group, func(i fleet.Instance) bool { return !s.outdated(i) }))
		case group.Role != fleet.ControlPlane || !detached:
			return s.planeProblems()
		case !r.NoSurge:
			return nil
		case len(s.planes) == group.Desired:
			return s.memberProblems()
		}
		return s.planeProblems()
	})
	return s, err
}

func (r *roll) drain(ctx context.Context, helper, node string) error {
	r.say("%s: draining", node)
	return r.await(ctx, r.Timeout, func() error {
		reply, err := r.bucket.Ask(ctx, helper, fleet.Request{Action: fleet.ActionDrain, Node: node, KeepUnmanaged: !r.Force}, answerLimit)
		if err == nil && len(reply.Waiting) > 0 {
			err = errors.New(strings.Join(reply.Waiting, "\n"))
		}
		return err
	})
}

// finish takes a drained node out of etcd, terminates it, and waits for its replacement.
func (r *roll) finish(ctx context.Context) error {
	id := r.journal.Instance
	if r.journal.Stage == fleet.Removing {
		if err := r.removeMember(ctx); err != nil {
			return fmt.Errorf("it was not terminated, because it has not left etcd %w", err)
		}
		if err := r.advance(ctx, fleet.Replacing); err != nil {
			return err
		}
	}
	r.say("%s: terminating", id)
	if err := r.end(ctx, id); err != nil {
		return err
	}
	r.say("%s: waiting for a healthy replacement", id)
	if err := r.await(ctx, r.Timeout, func() error { return r.checkReplaced(ctx) }); err != nil {
		return fmt.Errorf("its replacement is not healthy %w", err)
	}
	r.say("%s: replaced", id)
	return r.note(ctx, fleet.Upgrade{})
}

// removeMember passes only once another control plane reports that this one has no vote.
func (r *roll) removeMember(ctx context.Context) error {
	id := r.journal.Instance
	votes := func() (bool, error) {
		s, err := r.survey(ctx)
		if err != nil || r.journal.Group != s.groups[0].Name {
			return false, err
		}
		witness, err := s.quorate(id)
		return slices.ContainsFunc(s.health[witness].Members, func(m fleet.Member) bool { return m.Instance == id && !m.Learner }), err
	}
	asked := false
	return r.await(ctx, min(r.Timeout, 3*time.Minute), func() error {
		if voter, err := votes(); err != nil || !voter {
			return err
		}
		if !asked {
			r.say("%s: removing its etcd member", id)
			asked = true
		}
		if _, err := r.bucket.Ask(ctx, id, fleet.Request{Action: fleet.ActionRetire}, 2*answerLimit); err != nil {
			return err
		}
		if voter, err := votes(); err != nil || !voter {
			return err
		}
		return errors.New("it is still a member")
	})
}

func (r *roll) isReplacement(i fleet.Instance) bool {
	return i.ID != r.journal.Instance && !slices.Contains(r.journal.Others, i.ID)
}

func (r *roll) checkReplaced(ctx context.Context) error {
	s, err := r.survey(ctx)
	if err != nil {
		return err
	}
	err = s.planeProblems()
	for _, group := range s.groups[1:] {
		if group.Name == r.journal.Group {
			err = errors.Join(err, s.workerProblems(group, r.isReplacement))
		}
	}
	if err != nil {
		return err
	}
	return r.forget(ctx, s, r.journal.Instance)
}

func (l *live) forget(ctx context.Context, s survey, node string) error {
	helper, err := s.quorate(node)
	if err == nil {
		_, err = l.bucket.Ask(ctx, helper, fleet.Request{Action: fleet.ActionForget, Node: node}, answerLimit)
	}
	return err
}

// dropFailedReplacement turns to the replacement itself, if it is unhealthy and the template that
// made it has been changed since. Waiting for it would be in vain.
func (r *roll) dropFailedReplacement(ctx context.Context) error {
	if err := r.end(ctx, r.journal.Instance); err != nil {
		return err
	}
	s, err := r.survey(ctx)
	if err != nil {
		return err
	}
	// Without an answer from the cluster, every node would look unhealthy.
	if err := r.forget(ctx, s, r.journal.Instance); err != nil {
		return err
	}
	instance, found := r.failedReplacement(s)
	if !found {
		return nil
	}
	helper, err := s.quorate(instance.ID)
	if err != nil {
		return err
	}
	if err := r.drain(ctx, helper, instance.ID); err != nil {
		return err
	}
	next := r.journal
	next.Instance, next.Stage = instance.ID, fleet.Removing
	return r.note(ctx, next)
}

func (r *roll) failedReplacement(s survey) (fleet.Instance, bool) {
	for _, instance := range s.queue() {
		unhealthy := len(s.health[instance.ID].Problems) > 0 || s.nodeProblem(instance.ID) != nil
		if instance.Group == r.journal.Group && r.isReplacement(instance) && unhealthy {
			r.say("%s: this replacement is unhealthy and its template has changed, so it is replaced in turn", instance.ID)
			return instance, true
		}
	}
	return fleet.Instance{}, false
}
