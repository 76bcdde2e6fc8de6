package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"
)

// DrainHook is the lifecycle hook that holds a terminating instance until its node is drained.
const DrainHook = "yuba-drain"

// Lifecycle is an instance's state in its group. It is empty for one that is in none.
type Lifecycle types.LifecycleState

// Waiting reports whether a lifecycle hook holds up the instance's termination.
func (l Lifecycle) Waiting() bool { return l == Lifecycle(types.LifecycleStateTerminatingWait) }

// Terminating reports whether the group has begun to end the instance, which may run on for a while.
func (l Lifecycle) Terminating() bool { return strings.HasPrefix(string(l), "Terminat") }

// Attached reports whether the instance counts towards its group's size.
func (l Lifecycle) Attached() bool {
	return l != "" && !l.Terminating() && !strings.HasPrefix(string(l), "Detach")
}

// Group is an auto-scaling group.
type Group struct {
	Name, Role, Revision, Kubernetes, Bucket string
	Desired                                  int
	Created                                  time.Time
	// DrainMinutes is 0 for a group that takes no DrainHook.
	DrainMinutes int
	Instances    map[string]Lifecycle
}

// Groups lists the cluster's groups: the control plane's first, then the workers' by name.
func (m Machines) Groups(ctx context.Context) ([]Group, error) {
	var groups []Group
	pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(m.scaling, &autoscaling.DescribeAutoScalingGroupsInput{
		Filters: []types.Filter{{Name: aws.String("tag:" + TagCluster), Values: []string{m.cluster}}},
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing auto-scaling groups: %w", err)
		}
		for _, found := range page.AutoScalingGroups {
			tags := map[string]string{}
			for _, tag := range found.Tags {
				tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
			}
			if tags[TagCluster] != m.cluster || tags[TagRole] != ControlPlane && tags[TagRole] != Worker {
				continue
			}
			group := Group{
				Name: aws.ToString(found.AutoScalingGroupName), Role: tags[TagRole], Revision: tags[TagRevision],
				Kubernetes: tags[TagKubernetes], Bucket: tags[TagBucket], Desired: int(aws.ToInt32(found.DesiredCapacity)),
				Created: aws.ToTime(found.CreatedTime), Instances: map[string]Lifecycle{},
			}
			group.DrainMinutes, _ = strconv.Atoi(tags[TagDrainMinutes])
			for _, instance := range found.Instances {
				group.Instances[aws.ToString(instance.InstanceId)] = Lifecycle(instance.LifecycleState)
			}
			groups = append(groups, group)
		}
	}
	slices.SortFunc(groups, func(a, b Group) int { return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Name, b.Name)) })
	return groups, nil
}

func (m Machines) lifecycle(ctx context.Context, id string) (group string, state Lifecycle, err error) {
	out, err := m.scaling.DescribeAutoScalingInstances(ctx, &autoscaling.DescribeAutoScalingInstancesInput{InstanceIds: []string{id}})
	if err != nil || len(out.AutoScalingInstances) == 0 {
		return "", "", err
	}
	found := out.AutoScalingInstances[0]
	return aws.ToString(found.AutoScalingGroupName), Lifecycle(aws.ToString(found.LifecycleState)), nil
}

// Terminate takes the next step towards a machine's end, without draining it. Call it until EC2
// reports that end. If the machine is in a group, the group starts another.
func (m Machines) Terminate(ctx context.Context, id string) error {
	group, state, err := m.lifecycle(ctx, id)
	switch {
	case err != nil:
	case state.Waiting():
		err = m.CompleteDrain(ctx, group, id)
	case state.Attached():
		_, err = m.scaling.TerminateInstanceInAutoScalingGroup(ctx, &autoscaling.TerminateInstanceInAutoScalingGroupInput{
			InstanceId: &id, ShouldDecrementDesiredCapacity: aws.Bool(false),
		})
	case !state.Terminating():
		err = m.terminateDetached(ctx, id)
	}
	return failed("terminating "+id, err)
}

// terminateDetached lifts a control plane's stop protection, which only its group can override.
func (m Machines) terminateDetached(ctx context.Context, id string) error {
	input := &ec2.TerminateInstancesInput{InstanceIds: []string{id}}
	_, err := m.ec2.TerminateInstances(ctx, input)
	if refusal, ok := errors.AsType[smithy.APIError](err); !ok || refusal.ErrorCode() != "OperationNotPermitted" {
		return err
	}
	off := &ec2types.AttributeBooleanValue{Value: aws.Bool(false)}
	if _, err = m.ec2.ModifyInstanceAttribute(ctx, &ec2.ModifyInstanceAttributeInput{InstanceId: &id, DisableApiStop: off}); err == nil {
		_, err = m.ec2.TerminateInstances(ctx, input)
	}
	return err
}

// Detach takes a machine out of its group, unless it is out already. It runs on, and the group
// starts another even if it is at its largest size.
func (m Machines) Detach(ctx context.Context, id string) error {
	group, state, err := m.lifecycle(ctx, id)
	if state.Attached() {
		_, err = m.scaling.DetachInstances(ctx, &autoscaling.DetachInstancesInput{
			AutoScalingGroupName: &group, InstanceIds: []string{id}, ShouldDecrementDesiredCapacity: aws.Bool(false),
		})
	}
	return failed("detaching "+id, err)
}

// PutDrainHook makes a group wait for CompleteDrain before it terminates an instance.
func (m Machines) PutDrainHook(ctx context.Context, group Group) error {
	_, err := m.scaling.PutLifecycleHook(ctx, &autoscaling.PutLifecycleHookInput{
		AutoScalingGroupName: &group.Name, LifecycleHookName: aws.String(DrainHook),
		LifecycleTransition: aws.String("autoscaling:EC2_INSTANCE_TERMINATING"),
		HeartbeatTimeout:    aws.Int32(int32(60 * group.DrainMinutes)), DefaultResult: aws.String("CONTINUE"),
	})
	return failed("adding a lifecycle hook to "+group.Name, err)
}

// DeleteDrainHook also lets go of the instances that the hook holds.
func (m Machines) DeleteDrainHook(ctx context.Context, group string) error {
	_, err := m.scaling.DeleteLifecycleHook(ctx, &autoscaling.DeleteLifecycleHookInput{AutoScalingGroupName: &group, LifecycleHookName: aws.String(DrainHook)})
	return failed("removing the lifecycle hook of "+group, err)
}

// CompleteDrain lets a group go on terminating an instance.
func (m Machines) CompleteDrain(ctx context.Context, group, id string) error {
	_, err := m.scaling.CompleteLifecycleAction(ctx, &autoscaling.CompleteLifecycleActionInput{
		AutoScalingGroupName: &group, InstanceId: &id, LifecycleHookName: aws.String(DrainHook), LifecycleActionResult: aws.String("CONTINUE"),
	})
	// Either somebody else was quicker, or it is another hook that holds the instance.
	if err != nil && strings.Contains(err.Error(), "No active Lifecycle Action") {
		return nil
	}
	return failed("completing the lifecycle action of "+id, err)
}

func failed(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", doing, err)
}
