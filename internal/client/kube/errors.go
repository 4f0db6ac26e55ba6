package kube

import (
	"context"
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bareboot/bareboot/internal/util/hint"
)

// ErrForbidden is the failure of a request that the kubeconfig's user has no permission for.
var ErrForbidden = errors.New("this user is forbidden")

// ReadError names the resource that could not be read, and adds a hint. It returns nil for nil.
func (c *Client) ReadError(resource Resource, name string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	kind := strings.TrimSuffix(resource.Plural+"."+resource.Group, ".")
	what := strings.TrimSpace(kind + " " + strings.Trim(resource.Namespace+"/"+name, "/"))
	if apierrors.IsForbidden(err) {
		return hint.Errorf("%w to read %s", ErrForbidden, what).
			WithHint("use an administrator's kubeconfig, or grant this user get and list on it")
	}
	if apierrors.IsUnauthorized(err) && c.UsesLogin {
		return hint.Errorf("%s refuses the kubeconfig's token, which has probably expired", c.Server).
			WithHint("log in again, as with `oc login`")
	}
	_, cause := Cause(err)
	return hint.Errorf("cannot read %s from %s: %s", what, c.Server, cause).
		WithHint("check the kubeconfig, and that this machine reaches the cluster")
}
