package kube

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// Merge is `oc patch --type merge`: nil removes a field, and a resourceVersion makes it fail if the object has changed.
func (c *Client) Merge(ctx context.Context, r Resource, name string, patch map[string]any, isDryRun bool) error {
	text, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	return sendTo(c.rest.Patch(types.MergePatchType), r, isDryRun).Name(name).Body(text).Do(ctx).Error()
}

// CreateOrMerge creates an object, or merges it into the one of that name.
func (c *Client) CreateOrMerge(ctx context.Context, r Resource, object map[string]any, isDryRun bool) error {
	text, err := json.Marshal(object) // the dynamic client would send it without its apiVersion
	if err != nil {
		return err
	}
	err = sendTo(c.rest.Post(), r, isDryRun).SetHeader("Content-Type", "application/json").Body(text).Do(ctx).Error()
	if apierrors.IsAlreadyExists(err) {
		return c.Merge(ctx, r, NewObject(text).Metadata.Name, object, isDryRun)
	}
	return err
}

// Annotations fetches only the metadata of an object that is large, or holds secrets. It reports false if there is none.
func (c *Client) Annotations(ctx context.Context, r Resource, name string) (map[string]string, bool, error) {
	text, err := sendTo(c.rest.Get(), r, false).Name(name).
		SetHeader("Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1").Do(ctx).Raw()
	if apierrors.IsNotFound(err) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	var object metav1.PartialObjectMetadata
	err = json.Unmarshal(text, &object)
	return object.Annotations, true, err
}

func sendTo(request *rest.Request, r Resource, isDryRun bool) *rest.Request {
	prefix := "/apis"
	if r.Group == "" {
		prefix = "/api"
	}
	if isDryRun {
		request = request.Param("dryRun", metav1.DryRunAll)
	}
	return request.AbsPath(prefix, r.Group, r.Version).NamespaceIfScoped(r.Namespace, r.Namespace != "").Resource(r.Plural)
}
