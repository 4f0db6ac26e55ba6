package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// FieldManager owns the fields that Apply sets.
const FieldManager = "bareboot"

// ErrUnknownKind means that the cluster does not serve a kind, or not yet.
var ErrUnknownKind = errors.New("the cluster has no such kind")

// Effect is what Apply did to an object.
type Effect string

// The effects, in the words of `oc apply`.
const (
	Created    Effect = "created"
	Configured Effect = "configured"
	Unchanged  Effect = "unchanged"
)

// Object is any object, in the parts that name it, and whole.
type Object struct {
	APIVersion, Kind string
	Metadata         struct{ Name, Namespace string }
	JSON             []byte `json:"-"`
}

// NewObject takes JSON that names an object.
func NewObject(text []byte) Object {
	o := Object{JSON: text}
	_ = json.Unmarshal(text, &o) // the server reports what is missing
	return o
}

// Group is empty for the core API.
func (o Object) Group() string { return strings.TrimSuffix(path.Dir(o.APIVersion), ".") }

// String returns "Kind namespace/name".
func (o Object) String() string {
	return o.Kind + " " + path.Join(o.Metadata.Namespace, o.Metadata.Name)
}

// resourceOf asks the server each time, since kinds come as operators are installed.
func (c *Client) resourceOf(ctx context.Context, o Object) (Resource, error) {
	prefix := "/apis"
	if o.Group() == "" {
		prefix = "/api"
	}
	text, err := c.rest.Get().AbsPath(prefix, o.APIVersion).Do(ctx).Raw()
	var served metav1.APIResourceList
	if !apierrors.IsNotFound(err) {
		if err := cmp.Or(err, json.Unmarshal(text, &served)); err != nil {
			return Resource{}, err
		}
	}
	for _, each := range served.APIResources {
		if each.Kind == o.Kind && !strings.Contains(each.Name, "/") {
			found := Resource{Group: o.Group(), Version: path.Base(o.APIVersion), Plural: each.Name}
			if each.Namespaced {
				found.Namespace = cmp.Or(o.Metadata.Namespace, metav1.NamespaceDefault)
			}
			return found, nil
		}
	}
	return Resource{}, fmt.Errorf("%w in %s", ErrUnknownKind, o.APIVersion)
}

// Apply is `oc apply --server-side --force-conflicts`. It refuses an unknown field.
func (c *Client) Apply(ctx context.Context, o Object, isDryRun bool) (Effect, error) {
	resource, err := c.resourceOf(ctx, o)
	if err != nil {
		return "", err
	}
	before, err := c.resource(resource).Get(ctx, o.Metadata.Name, metav1.GetOptions{})
	isNew := apierrors.IsNotFound(err)
	if err != nil && !isNew {
		return "", err
	}
	options := metav1.PatchOptions{FieldManager: FieldManager, Force: new(true), FieldValidation: metav1.FieldValidationStrict}
	if isDryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	after, err := c.resource(resource).Patch(ctx, o.Metadata.Name, types.ApplyPatchType, o.JSON, options)
	switch {
	case err != nil:
		return "", err
	case isNew:
		return Created, nil
	case reflect.DeepEqual(desiredState(before), desiredState(after)):
		return Unchanged, nil
	}
	return Configured, nil
}

// desiredState leaves out what the server and the controllers keep writing.
func desiredState(o *unstructured.Unstructured) map[string]any {
	delete(o.Object, "status")
	for _, key := range []string{"managedFields", "resourceVersion", "generation"} {
		unstructured.RemoveNestedField(o.Object, "metadata", key)
	}
	return o.Object
}

// IsRefusal reports whether the server would give the same answer later: the object, or the user, is at fault.
func IsRefusal(err error) bool {
	// A field that the schema lacks comes as a server error.
	isMalformed := strings.Contains(err.Error(), "failed to create typed patch object")
	// An operator's webhook may deny an object until another is ready.
	isDenied := strings.Contains(err.Error(), "admission webhook")
	isUsersFault := apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err)
	return isMalformed || !isDenied && (apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || isUsersFault)
}

// IsAnswer reports whether an error is the server's own, and not a failure to reach it.
func IsAnswer(err error) bool {
	return errors.Is(err, ErrUnknownKind) || errors.As(err, new(*apierrors.StatusError))
}
