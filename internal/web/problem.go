package web

import (
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/yuba/yuba/internal/operator/approve"
)

// A problem is shown in place of a page.
type problem struct {
	Status                int
	Title, Advice, Detail string
	// Link is the text of the way on, and Target where it leads. The default is the overview.
	Link, Target string
}

func (p *problem) Error() string { return p.Title }

func explain(err error) *problem {
	if known, ok := errors.AsType[*problem](err); ok {
		return known
	}
	p := &problem{Detail: err.Error()}
	switch {
	case errors.Is(err, approve.ErrNotWaiting):
		p.Status, p.Title, p.Advice = http.StatusConflict, "That plan no longer waits for you", "The page had gone stale, so nothing was approved or rejected."
	case apierrors.IsForbidden(err):
		p.Status, p.Title, p.Advice = http.StatusForbidden, "You are not allowed to do that", "The cluster's role bindings decide what you may see and do here. Its administrators can add one for you."
	case apierrors.IsNotFound(err):
		p.Status, p.Title, p.Advice = http.StatusNotFound, "It is not there", "It may have been deleted. Only the last few Changes and Runs are kept."
	case apierrors.IsInvalid(err), apierrors.IsConflict(err):
		p.Status, p.Title = http.StatusConflict, "The cluster refused"
	case apierrors.IsUnauthorized(err):
		p.Status, p.Title, p.Advice = http.StatusBadGateway, "The cluster did not accept the credentials", "They may have expired. Renew them, and start the page again."
	default:
		p.Status, p.Title = http.StatusBadGateway, "The cluster did not answer as expected"
	}
	return p
}

func problemPage(err error) page {
	p := explain(err)
	return page{template: "problem", status: p.Status, Title: p.Title, Data: p}
}

// refuse answers with a page that does not update. The person is nil if it is not known who asks.
func refuse(w http.ResponseWriter, who *person, err error) {
	shown := problemPage(err)
	shown.Person = who
	if drawn, err := shown.draw(); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	} else {
		drawn.send(w)
	}
}
