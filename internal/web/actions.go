package web

import (
	"context"
	"errors"
	"net"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/yuba/yuba/internal/operator/approve"
	"github.com/yuba/yuba/internal/operator/manage"
)

// controls are the head of a Project's or Stack's page, with its buttons.
type controls struct {
	*row
	MayAct bool
}

func (v visit) controls(ctx context.Context, r *row) (controls, error) {
	allowed, err := v.may(ctx, right{"patch", r.Resource, r.Namespace, r.Name})
	return controls{r, allowed}, err
}

// act does what a form asks to the object whose page it is on, and leads back there.
func (s *server) act(resource string) func(http.ResponseWriter, visit) error {
	return func(w http.ResponseWriter, v visit) error {
		ctx, cancel := context.WithTimeout(v.request.Context(), apiLimit)
		defer cancel()
		object, action := &row{Resource: resource, Namespace: v.namespace, Name: v.name}, v.request.PostFormValue("action")
		if err := v.carryOut(ctx, action, object); err != nil {
			s.log.Printf("%q could not %q %s: %q", v.Name, action, object.Link(), err)
			p := explain(err)
			if _, lost := errors.AsType[net.Error](err); p.Status == http.StatusBadGateway && !lost && apierrors.ReasonForError(err) == "" {
				p.Status, p.Title = http.StatusConflict, "That cannot be done now"
			}
			p.Link, p.Target = "Back to "+v.name, object.Link()
			return p
		}
		s.log.Printf("%q asked to %s %s", v.Name, action, object.Link())
		http.Redirect(w, v.request, object.Link(), http.StatusSeeOther)
		return nil
	}
}

func (v visit) carryOut(ctx context.Context, action string, object *row) error {
	if object.Resource == changes || object.Resource == runs {
		digest := v.request.PostFormValue("digest")
		if verdict, known := map[string]approve.Verdict{"approve": approve.Approve, "reject": approve.Reject}[action]; known && digest != "" {
			_, err := approve.Decide(ctx, v.cluster, approve.Target{Kind: object.Kind(), Namespace: v.namespace, Name: v.name, Digest: digest}, verdict)
			return err
		}
	} else if do := map[string]func(context.Context, manage.Target) error{"reconcile": v.manage.Reconcile, "suspend": v.manage.Suspend, "resume": v.manage.Resume}[action]; do != nil {
		return do(ctx, manage.Target{Kind: object.Kind(), Namespace: v.namespace, Name: v.name})
	}
	return &problem{Status: http.StatusBadRequest, Title: "That is not a form of this page", Advice: "Nothing was done."}
}
