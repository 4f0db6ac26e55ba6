// Package payload pushes a stand-in release to a registry. Its images hold the
// programs of hack/lab/standin in place of OpenShift's.
package payload

import (
	"context"
	"errors"

	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Options describes a stand-in release.
type Options struct {
	// Version is the release that the stand-ins act as, such as 4.20.0.
	Version string
	// BaseISO is the path of the ISO to put in machine-os-images.
	BaseISO string
	// ReleaseSource and ComponentSource are the repositories by which the
	// release names itself and its components, when the registry is a mirror.
	ReleaseSource, ComponentSource string
	// Remote holds the credentials and transport for the registry.
	Remote []remote.Option
}

// Push builds the stand-ins, pushes the release and returns its pull spec.
func Push(ctx context.Context, registryHost string, opts Options) (pullSpec string, err error) {
	return "", errors.New("the stand-in images are not written yet")
}
