//go:build e2e && linux

package aws

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/yuba/yuba/internal/cluster/aws/fleet"
)

// scaling adds what moto lacks: lifecycle hooks that hold an instance, notices to spot instances, the stop
// protection of a detached control plane, and how a group is spread over its zones. To moto, an instance that a hook holds is on standby.
type scaling struct {
	moto                 *autoscaling.Client
	hooks, spread        map[string]string
	reclaimed, protected string
}

// reclaimAction is the test's own request, by which it gives the instance InstanceId its notice.
const reclaimAction = "TestReclaim"

func newScaling(moto string) *scaling {
	return &scaling{moto: autoscaling.NewFromConfig(cloudAt(moto)), hooks: map[string]string{}, spread: map[string]string{}}
}

func (s *scaling) instance(id string) (group, state string) {
	for _, found := range must(s.moto.DescribeAutoScalingInstances(context.Background(), &autoscaling.DescribeAutoScalingInstancesInput{InstanceIds: []string{id}})).AutoScalingInstances {
		group, state = *found.AutoScalingGroupName, *found.LifecycleState
	}
	return group, state
}

func (s *scaling) hold(group, id string, shrink bool) {
	must(s.moto.EnterStandby(context.Background(), &autoscaling.EnterStandbyInput{AutoScalingGroupName: &group, InstanceIds: []string{id}, ShouldDecrementDesiredCapacity: &shrink}))
}

// answer reports whether it has dealt with a request, so that moto need not.
func (s *scaling) answer(form url.Values, w http.ResponseWriter) bool {
	ctx, action, name, id := context.Background(), form.Get("Action"), form.Get("AutoScalingGroupName"), form.Get("InstanceId")
	refuse := func(message string) bool {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, "<ErrorResponse><Error><Code>ValidationError</Code><Message>%s</Message></Error></ErrorResponse>", message)
		return true
	}
	switch action {
	case reclaimAction:
		s.reclaimed = "<item><instanceId>" + id + "</instanceId></item>"
	case "DescribeSpotInstanceRequests":
		fmt.Fprintf(w, "<%sResponse><spotInstanceRequestSet>%s</spotInstanceRequestSet></%[1]sResponse>", action, s.reclaimed)
		return true
	case "PutLifecycleHook":
		if seconds, _ := strconv.Atoi(form.Get("HeartbeatTimeout")); seconds < 30 || seconds > 7200 {
			return refuse("HeartbeatTimeout must be from 30 to 7200")
		}
		if form.Get("LifecycleTransition") == "autoscaling:EC2_INSTANCE_TERMINATING" {
			s.hooks[name] = form.Get("LifecycleHookName")
		}
		return false
	case "UpdateAutoScalingGroup":
		if s.hooks[name] != "" && form.Get("DesiredCapacity") == "0" {
			for _, instance := range must(s.moto.DescribeAutoScalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name}})).AutoScalingGroups[0].Instances {
				s.hold(name, *instance.InstanceId, true)
			}
		}
		return false
	case "DetachInstances":
		if group, state := s.instance(form.Get("InstanceIds.member.1")); group != name || state != "InService" {
			return refuse("The instance is not in InService")
		}
		if name == fleet.ControlPlane {
			s.protected = form.Get("InstanceIds.member.1")
		}
		return false
	case "TerminateInstances":
		if form.Get("InstanceId.1") != s.protected {
			return false
		}
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, "<Response><Errors><Error><Code>OperationNotPermitted</Code><Message>Modify its disableApiStop attribute</Message></Error></Errors></Response>")
		return true
	case "ModifyInstanceAttribute":
		if id != s.protected || form.Get("DisableApiStop.Value") != "false" {
			return false
		}
		s.protected = ""
	case "TerminateInstanceInAutoScalingGroup":
		group, state := s.instance(id)
		if state != "InService" {
			return refuse("No managed instance found for instance ID " + id)
		}
		if s.hooks[group] == "" {
			return false
		}
		s.hold(group, id, form.Get("ShouldDecrementDesiredCapacity") == "true")
	case "CompleteLifecycleAction":
		if group, state := s.instance(id); group != name || state != "Standby" || s.hooks[name] != form.Get("LifecycleHookName") {
			return refuse("No active Lifecycle Action found with instance ID " + id)
		}
		must(s.moto.TerminateInstanceInAutoScalingGroup(ctx, &autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: &id, ShouldDecrementDesiredCapacity: sdk.Bool(false)}))
	default:
		return false
	}
	fmt.Fprintf(w, "<%sResponse><%[1]sResult/></%[1]sResponse>", action)
	return true
}

func (s *scaling) amend(form url.Values, answer *httptest.ResponseRecorder) {
	if strategy := form.Get("AvailabilityZoneDistribution.CapacityDistributionStrategy"); strategy != "" {
		s.spread[form.Get("AutoScalingGroupName")] = strategy
	}
	if !strings.HasPrefix(form.Get("Action"), "DescribeAutoScaling") {
		return
	}
	changes := []string{">Standby<", ">Terminating:Wait<"}
	for group, strategy := range s.spread {
		name := "<AutoScalingGroupName>" + group + "</AutoScalingGroupName>"
		changes = append(changes, name, name+"<AvailabilityZoneDistribution><CapacityDistributionStrategy>"+strategy+"</CapacityDistributionStrategy></AvailabilityZoneDistribution>")
	}
	answer.Body = bytes.NewBufferString(strings.NewReplacer(changes...).Replace(answer.Body.String()))
	answer.Header().Del("Content-Length")
}
