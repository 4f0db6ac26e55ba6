package addnodes

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_2/types"
	"github.com/vincent-petithory/dataurl"
	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/pkg/config"
)

var (
	machineConfigs = machineConfiguration("machineconfigs")
	sourcePolicies = kube.Resource{Group: "operator.openshift.io", Version: "v1alpha1", Plural: "imagecontentsourcepolicies"}
)

func machineConfiguration(plural string) kube.Resource {
	return kube.Resource{Group: "machineconfiguration.openshift.io", Version: "v1", Plural: plural}
}

type machineConfig struct {
	Spec struct {
		FIPS   bool
		Config types.Config
	}
}

// orOriginal turns to the install-config that the cluster keeps, after a read that was forbidden.
func (r *reader) orOriginal(ctx context.Context, err error, use func(*config.InstallConfig)) error {
	if !errors.As(err, &forbidden{}) {
		return err
	}
	if r.original == nil {
		var kept kube.ConfigMap
		found, _ := r.optional(ctx, kube.ConfigMaps("kube-system"), "cluster-config-v1", &kept)
		if !found || yaml.Unmarshal([]byte(kept.Data["install-config"]), &r.original) != nil || r.original == nil {
			return err
		}
	}
	cause, _, _ := strings.Cut(err.Error(), ";")
	r.log.Warn("Using the value from the day of the install, since " + cause)
	use(r.original)
	return nil
}

func (r *reader) readMirrors(ctx context.Context) error {
	type mirror struct {
		Source, MirrorSourcePolicy string
		Mirrors                    []string
	}
	for _, resource := range []kube.Resource{openshiftConfig("imagedigestmirrorsets"), sourcePolicies} {
		var sets []struct {
			Spec struct{ ImageDigestMirrors, RepositoryDigestMirrors []mirror }
		}
		err := r.orOriginal(ctx, readError(r.Client, resource, "", r.List(ctx, resource, &sets)), func(original *config.InstallConfig) {
			r.install.ImageDigestSources = append(r.install.ImageDigestSources, original.ImageDigestSources...)
			for _, each := range original.DeprecatedImageContentSources {
				r.install.ImageDigestSources = append(r.install.ImageDigestSources, config.ImageDigestSource{Source: each.Source, Mirrors: each.Mirrors})
			}
		})
		if err != nil {
			return err
		}
		for _, set := range sets {
			for _, each := range append(set.Spec.ImageDigestMirrors, set.Spec.RepositoryDigestMirrors...) {
				r.install.ImageDigestSources = append(r.install.ImageDigestSources, config.ImageDigestSource{Source: each.Source, Mirrors: each.Mirrors, SourcePolicy: each.MirrorSourcePolicy})
			}
		}
	}
	return nil
}

func (r *reader) readSSHKey(ctx context.Context) error {
	if r.install.SSHKey != "" {
		return nil
	}
	var ssh machineConfig
	_, err := r.optional(ctx, machineConfigs, "99-worker-ssh", &ssh)
	if users := ssh.Spec.Config.Passwd.Users; len(users) > 0 && len(users[0].SSHAuthorizedKeys) > 0 {
		r.install.SSHKey = strings.TrimSpace(string(users[0].SSHAuthorizedKeys[0]))
	}
	return r.orOriginal(ctx, err, func(original *config.InstallConfig) { r.install.SSHKey = strings.TrimSpace(original.SSHKey) })
}

func (r *reader) readFIPS(ctx context.Context) error {
	var fips machineConfig
	_, err := r.optional(ctx, machineConfigs, "99-worker-fips", &fips)
	r.joining.FIPS = fips.Spec.FIPS
	return r.orOriginal(ctx, err, func(original *config.InstallConfig) { r.joining.FIPS = original.FIPS })
}

func (r *reader) readChrony(ctx context.Context) error {
	const name = "50-workers-chrony-configuration"
	var chrony machineConfig
	_, err := r.optional(ctx, machineConfigs, name, &chrony)
	if err != nil {
		return r.warnIfForbidden(err, "The hosts get no time servers from the cluster")
	}
	for _, file := range chrony.Spec.Config.Storage.Files {
		if file.Path == "/etc/chrony.conf" && file.Contents.Source != nil {
			if r.joining.Chrony, err = contentOf(file.Contents); err != nil {
				return fmt.Errorf("the chrony.conf of MachineConfig %s cannot be read: %w; write it as a data URL", name, err)
			}
		}
	}
	return nil
}

// readOSImageStream finds the OS that the workers run, which an upgrade does not change.
func (r *reader) readOSImageStream(ctx context.Context) error {
	if !r.release.HasOSImageStream() || r.release.IsOKD() {
		return nil
	}
	var pool struct {
		Spec struct{ OSImageStream reference }
	}
	var streams struct {
		Spec, Status struct{ DefaultStream string }
	}
	_, poolErr := r.optional(ctx, machineConfiguration("machineconfigpools"), "worker", &pool)
	_, streamsErr := r.optional(ctx, machineConfiguration("osimagestreams"), "cluster", &streams)
	stream := cmp.Or(pool.Spec.OSImageStream.Name, streams.Status.DefaultStream, streams.Spec.DefaultStream, r.firstRelease.DefaultOSImageStream())
	if stream != "rhel-9" && stream != "rhel-10" {
		r.log.Warn(fmt.Sprintf("The workers follow the OS stream %q, which this bareboot does not know, so the hosts boot the release's default; --base-iso gives them another", stream))
		return nil
	}
	r.install.OSImageStream = stream
	consequence := "The workers' OS stream is taken to be " + stream
	return cmp.Or(r.warnIfForbidden(poolErr, consequence), r.warnIfForbidden(streamsErr, consequence))
}

func contentOf(resource types.Resource) ([]byte, error) {
	decoded, err := dataurl.DecodeString(*resource.Source)
	if err != nil {
		return nil, err
	}
	if resource.Compression == nil || *resource.Compression == "" {
		return decoded.Data, nil
	}
	stream, err := gzip.NewReader(bytes.NewReader(decoded.Data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(stream, 1<<20))
}
