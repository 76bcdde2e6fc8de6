package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/yuba/yuba/internal/cluster"
	"github.com/yuba/yuba/internal/cluster/aws/fleet"
)

// An agent renews its certificates before they have this little time left.
const certificateMargin = 95 * 24 * time.Hour

// expiring returns when a control plane's certificates end, and whether they should have been renewed by now.
func (s survey) expiring(plane fleet.Instance) (time.Time, bool) {
	ends := s.health[plane.ID].CertificatesExpire
	if ends.IsZero() {
		// A node that does not answer may well have renewed them.
		if !s.health[plane.ID].Voted {
			return ends, false
		}
		ends = plane.Launched.AddDate(0, 0, 365)
	}
	return ends, time.Until(ends) < certificateMargin
}

func (s survey) outdated(instance fleet.Instance) bool {
	_, expiring := s.expiring(instance)
	return expiring || instance.Revision != s.group(instance.Group).Revision
}

// UpgradeOptions are the flags of `yuba cluster upgrade`.
type UpgradeOptions struct {
	// NoSurge ends a node before its replacement starts.
	NoSurge bool
	// Force evicts pods that no controller would make again.
	Force bool
}

// roll is one run of `yuba cluster upgrade`. Its journal is in the bucket, and every write to it
// is conditional, so two people who upgrade at once can never have two nodes out.
type roll struct {
	*live
	UpgradeOptions
	journal fleet.Upgrade
	version fleet.Version
	// snapshotted is whether this run has taken a snapshot.
	snapshotted bool
}

// Upgrade implements cluster.Upgrader.
func (k Kind) Upgrade(ctx context.Context, host cluster.Host, file *cluster.File) error {
	c, err := k.checked(ctx, host, file)
	if err != nil {
		return err
	}
	l, err := open(ctx, host, file)
	if err != nil {
		return err
	}
	return l.upgrade(ctx, c.Kubernetes.Version, *cmp.Or(k.UpgradeOptions, &UpgradeOptions{}))
}

func (l *live) upgrade(ctx context.Context, kubernetes string, options UpgradeOptions) (err error) {
	r := &roll{live: l, UpgradeOptions: options}
	if r.version, err = l.bucket.Get(ctx, fleet.UpgradeKey, &r.journal); err != nil && !errors.Is(err, fleet.ErrAbsent) {
		return err
	}
	s, err := l.survey(ctx)
	if err != nil {
		return err
	}
	if err := s.checkVersions(kubernetes); err != nil {
		return err
	}
	// Only what the user agrees to is replaced, even if a template changes meanwhile.
	queue := slices.DeleteFunc(s.queue(), func(i fleet.Instance) bool { return i.ID == r.journal.Instance })
	if len(queue) == 0 && r.journal.Instance == "" {
		fmt.Fprintln(l.Stdout, "Every node is up to date.")
		return nil
	}
	var settings fleet.Settings
	if _, err := l.bucket.Get(ctx, fleet.SettingsKey, &settings); err != nil && !errors.Is(err, fleet.ErrAbsent) {
		return err
	}
	if err := s.checkIssuer(settings); err != nil {
		return err
	}
	if err := r.confirm(ctx, queue); err != nil {
		return err
	}
	if len(settings.Downloads) > 0 {
		if err := l.mirror(ctx, settings.JoinBucket, settings.Downloads); err != nil {
			return fmt.Errorf("no node was touched, because what new ones need could not be copied to the bucket: %w", err)
		}
	}
	if err := r.run(ctx, queue); err != nil {
		return fmt.Errorf("the upgrade has stopped, and no further node was touched. `yuba cluster upgrade` resumes it.\n%w", err)
	}
	fmt.Fprintln(l.Stdout, "The upgrade is complete.")
	return nil
}

func (s survey) checkVersions(wanted string) error {
	for _, group := range s.groups {
		if group.Kubernetes != wanted {
			return fmt.Errorf("%s asks for Kubernetes %s, but %s launches %s; run `yuba cluster pin` and `yuba apply` first",
				cluster.FileName, wanted, group.Name, group.Kubernetes)
		}
	}
	for _, plane := range s.planes {
		if health := s.health[plane.ID]; len(health.Members) > 0 {
			if err := fleet.CheckStep(health.Kubernetes, wanted); err != nil {
				return fmt.Errorf("%s: %w", plane.ID, err)
			}
		}
	}
	for _, worker := range s.workers {
		// That is as far as a kubelet may lag behind the API server.
		if minor := fleet.Minor(s.node(worker.ID).Kubelet); minor >= 0 && fleet.Minor(wanted)-minor > 3 {
			return fmt.Errorf("%s runs kubelet 1.%d, too old for Kubernetes %s; finish the earlier upgrade first", worker.ID, minor, wanted)
		}
	}
	return nil
}

// checkIssuer keeps new API servers from making tokens that the old ones would refuse.
func (s survey) checkIssuer(settings fleet.Settings) error {
	for _, plane := range s.planes {
		if health := s.health[plane.ID]; len(settings.ServiceAccounts) > 0 && len(health.Problems) == 0 && health.Issuer != settings.Issuer {
			return fmt.Errorf("%s is too old to accept the tokens of service accounts with IAM roles, so pods would be locked out during the upgrade. "+
				"Apply and upgrade once without service_accounts and autoscaler, and then add them", plane.ID)
		}
	}
	return nil
}

// queue lists a detached control plane, the outdated ones, and then the outdated workers.
func (s survey) queue() (queue []fleet.Instance) {
	for _, plane := range s.planes {
		if plane.Group == "" {
			plane.Group = s.groups[0].Name
			queue = append(queue, plane)
		}
	}
	for _, group := range s.groups {
		for _, instance := range s.members(group.Name) {
			if s.outdated(instance) {
				queue = append(queue, instance)
			}
		}
	}
	return queue
}

func (r *roll) confirm(ctx context.Context, queue []fleet.Instance) error {
	r.say("These nodes will be drained and replaced, one at a time:")
	if r.journal.Instance != "" {
		r.say("  %s  %s  (an earlier upgrade stopped while %s it)", r.journal.Instance, r.journal.Group, r.journal.Stage)
	}
	for _, instance := range queue {
		r.say("  %s  %s", instance.ID, instance.Group)
	}
	return r.Confirm(ctx, "Upgrade "+r.name+"?")
}

func (r *roll) run(ctx context.Context, queue []fleet.Instance) error {
	if r.journal.Instance != "" {
		if err := r.resume(ctx); err != nil {
			return fmt.Errorf("%s: %w", r.journal.Instance, err)
		}
	}
	for _, instance := range queue {
		if err := r.begin(ctx, instance); err != nil {
			return fmt.Errorf("%s: %w", instance.ID, err)
		}
	}
	return nil
}

func (r *roll) note(ctx context.Context, next fleet.Upgrade) error {
	next.Serial = r.journal.Serial + 1
	version, err := r.bucket.Swap(ctx, fleet.UpgradeKey, r.version, next)
	if errors.Is(err, fleet.ErrConflict) {
		return fmt.Errorf("another upgrade or a restore is running: %w", err)
	}
	if err == nil {
		r.journal, r.version = next, version
	}
	return err
}

func (r *roll) advance(ctx context.Context, stage fleet.Stage) error {
	next := r.journal
	next.Stage = stage
	return r.note(ctx, next)
}

func (r *roll) resume(ctx context.Context) error {
	switch r.journal.Stage {
	case fleet.Draining:
		return r.begin(ctx, fleet.Instance{ID: r.journal.Instance, Group: r.journal.Group})
	case fleet.Replacing:
		if err := r.dropFailedReplacement(ctx); err != nil {
			return err
		}
	case fleet.Removing:
	default:
		return fmt.Errorf("%s has the unknown stage %q", r.bucket.URL(fleet.UpgradeKey), r.journal.Stage)
	}
	return r.finish(ctx)
}
