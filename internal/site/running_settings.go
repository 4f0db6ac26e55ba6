package site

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
	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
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

// orInstallConfig falls back to the install-config that the cluster keeps, after a read that was forbidden.
func (r *clusterReader) orInstallConfig(ctx context.Context, err error, use func(*config.InstallConfig)) error {
	if !errors.Is(err, kube.ErrForbidden) {
		return err
	}
	if r.installConfig == nil {
		var kept kube.ConfigMap
		readErr := r.required(ctx, kube.ConfigMaps("kube-system"), "cluster-config-v1", &kept)
		if readErr != nil || yaml.Unmarshal([]byte(kept.Data["install-config"]), &r.installConfig) != nil || r.installConfig == nil {
			return err
		}
	}
	cause, _ := hint.Split(err)
	r.log.Warn("Using the value from the day of the install, since " + cause)
	use(r.installConfig)
	return nil
}

func (r *clusterReader) readMirrors(ctx context.Context) error {
	type entry struct {
		Source, MirrorSourcePolicy string
		Mirrors                    []string
	}
	var rules mirror.Rules
	for _, resource := range []kube.Resource{openshiftConfig("imagedigestmirrorsets"), sourcePolicies} {
		var sets []struct {
			Spec struct{ ImageDigestMirrors, RepositoryDigestMirrors []entry }
		}
		err := r.client.ReadError(resource, "", r.client.List(ctx, resource, &sets))
		err = r.orInstallConfig(ctx, err, func(install *config.InstallConfig) { rules = append(rules, mirrorsOf(install)...) })
		if err != nil {
			return err
		}
		for _, set := range sets {
			for _, each := range append(set.Spec.ImageDigestMirrors, set.Spec.RepositoryDigestMirrors...) {
				rules = append(rules, newRule(each.Source, each.Mirrors, each.MirrorSourcePolicy))
			}
		}
	}
	r.spec.Registry.Mirrors = rules.Merge()
	return nil
}

func (r *clusterReader) readSSHKey(ctx context.Context) error {
	live := &r.spec.Live
	if live.SSHKeys != "" {
		return nil
	}
	var ssh machineConfig
	err := r.optional(ctx, machineConfigs, "99-"+r.role()+"-ssh", &ssh)
	if users := ssh.Spec.Config.Passwd.Users; len(users) > 0 && len(users[0].SSHAuthorizedKeys) > 0 {
		live.SSHKeys = strings.TrimSpace(string(users[0].SSHAuthorizedKeys[0]))
	}
	return r.orInstallConfig(ctx, err, func(install *config.InstallConfig) { live.SSHKeys = strings.TrimSpace(install.SSHKey) })
}

func (r *clusterReader) readFIPS(ctx context.Context) error {
	var fips machineConfig
	err := r.optional(ctx, machineConfigs, "99-"+r.role()+"-fips", &fips)
	r.spec.Cluster.FIPS = fips.Spec.FIPS
	return r.orInstallConfig(ctx, err, func(install *config.InstallConfig) { r.spec.Cluster.FIPS = install.FIPS })
}

func (r *clusterReader) readChrony(ctx context.Context) error {
	name := "50-" + r.role() + "s-chrony-configuration"
	var chrony machineConfig
	if err := r.optional(ctx, machineConfigs, name, &chrony); err != nil {
		return r.warnIfForbidden(err, "The hosts get no time servers from the cluster")
	}
	for _, file := range chrony.Spec.Config.Storage.Files {
		if file.Path != "/etc/chrony.conf" || file.Contents.Source == nil {
			continue
		}
		content, err := contentOf(file.Contents)
		if err != nil {
			return hint.Errorf("cannot read the chrony.conf of MachineConfig %s: %w", name, err).WithHint("write it as a data URL")
		}
		r.running.Chrony = content
	}
	return nil
}

// readOSImageStream finds the OS that the nodes of the hosts' role run, which an upgrade does not change.
func (r *clusterReader) readOSImageStream(ctx context.Context) error {
	if !r.currentVersion.HasOSImageStream() || r.currentVersion.IsOKD() {
		return nil
	}
	var pool struct {
		Spec struct{ OSImageStream reference }
	}
	var streams struct {
		Spec, Status struct{ DefaultStream string }
	}
	poolErr := r.optional(ctx, machineConfiguration("machineconfigpools"), r.role(), &pool)
	streamsErr := r.optional(ctx, machineConfiguration("osimagestreams"), "cluster", &streams)
	stream := cmp.Or(
		pool.Spec.OSImageStream.Name, streams.Status.DefaultStream, streams.Spec.DefaultStream, r.initialVersion.DefaultOSImageStream())
	if stream != "rhel-9" && stream != "rhel-10" {
		r.log.Warn(fmt.Sprintf("The %ss follow the OS stream %q, which this bareboot does not know, "+
			"so the hosts boot the release's default; use %s to give them another", r.role(), stream, option.BaseISO))
		return nil
	}
	r.spec.Cluster.OSImageStream = stream
	consequence := "The " + r.role() + "s' OS stream is assumed to be " + stream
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
