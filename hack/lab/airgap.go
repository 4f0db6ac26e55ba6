//go:build linux

package lab

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
)

const signatureStore = "/signatures/"

// Bundle returns the path of the bundle that BundleCommand makes.
func (l *Lab) Bundle() string { return filepath.Join(l.Dir, "usb") }

// BundleCommand returns the bareboot that copies the lab's release into a bundle. The lab's registry and key stand in for Red Hat's.
func (l *Lab) BundleCommand() (*exec.Cmd, error) {
	arguments := []string{
		"bundle", "create", l.Bundle(), "--release", l.version(), "--signature-store", "https://" + Registry + signatureStore,
		"--mirror", releasetest.ReleaseSource + "=" + Registry + "/ocp/release",
		"--mirror", releasetest.ComponentSource + "=" + Registry + "/ocp/components",
	}
	var errs []error
	for _, file := range []struct{ flag, content string }{
		{"pull-secret", pullsecret.Of(Registry, "user", "password")},
		{"certificate-authority", l.ca.PEM()},
		{"signature-key", string(l.releaseKey.Public())},
	} {
		path := filepath.Join(l.Dir, file.flag)
		errs = append(errs, os.WriteFile(path, []byte(file.content), 0o600))
		arguments = append(arguments, "--"+file.flag, path)
	}
	return l.Command(arguments...), errors.Join(errs...)
}

// StopServices stops the lab's registry, DNS and DHCP.
func (l *Lab) StopServices() error {
	stopErr := errors.Join(l.registry.Close(), l.dnsmasq.Process.Kill())
	_ = l.dnsmasq.Wait() // it was killed
	return errors.Join(stopErr, os.RemoveAll(filepath.Join(l.Dir, "registry")))
}

// CutOff stops those, and takes the lab's mirror and release out of the configs. The bundle and bareboot are then all that the site has.
func (l *Lab) CutOff() error {
	return errors.Join(l.StopServices(),
		l.Edit("install-config.yaml", func(config Object) {
			delete(config, "imageDigestSources")
			delete(config, "additionalTrustBundle")
		}),
		l.Edit("bareboot.yaml", func(settings Object) {
			delete(settings, "release")
			settings["bundle"] = l.Bundle()
			// The fake cluster's API is not on its node.
			settings["siteServer"] = Object{"address": Gateway, "loadBalancers": []string{APIAddress}}
		}))
}
