package workflow

import (
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/render/manifests"
	"github.com/bareboot/bareboot/internal/render/sitefiles"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

// Assets is an asset directory as it was read and validated, without the network and without a write.
type Assets struct {
	Options
	// Inputs has all that follows from Supplies.
	Inputs   site.Inputs
	Supplies site.Supplies
	// BundleErr is why the site's bundle cannot be read. It is among the Diagnostics.
	BundleErr error
	State     assetdir.State
	// Diagnostics are for the release as far as it is known. They have not been reported yet.
	Diagnostics config.Diagnostics

	// lock is nil without a release.lock.
	lock *release.Release
	// files is Inputs without the Supplies.
	files site.Inputs
	// lacksRegistry is set while Supplies.Registry is a stand-in.
	lacksRegistry bool
}

// Load reads the files of an install.
func Load(options Options) (Assets, error) {
	return load(options, func(dir site.Dir, state assetdir.State) site.Inputs { return site.Load(dir, state.Generated) })
}

// LoadUnconfigured reads the files for hosts that have no cluster yet.
func LoadUnconfigured(options Options) (Assets, error) {
	return load(options, func(dir site.Dir, _ assetdir.State) site.Inputs { return site.LoadUnconfigured(dir) })
}

// LoadLeniently is for the site's services, which must start whatever became of the install's state. It leaves the bundle to Supply.
func LoadLeniently(options Options) Assets {
	a, err := readState(options)
	if err != nil {
		a.Warnf("%v", err)
	}
	a.files = site.Load(site.Dir(a.Dir), a.State.Generated)
	a.Inputs = a.files.With(site.Supplies{BundlePath: a.bundlePath()})
	a.Diagnostics = a.validateFiles(a.State.Install.Version)
	return a
}

func load(options Options, read func(site.Dir, assetdir.State) site.Inputs) (Assets, error) {
	a, err := readState(options)
	if err != nil {
		return Assets{}, err
	}
	a.lock, err = release.ReadLock(assetdir.Path(a.Dir, release.LockFile))
	if err != nil {
		return Assets{}, err
	}
	a.files = read(site.Dir(a.Dir), a.State)
	if a, err = a.Supply(); err != nil {
		return Assets{}, err
	}
	a.Diagnostics = a.validate(a.Version())

	name, origin := a.releaseName()
	if name == "" {
		return a, nil
	}
	switch err := release.CheckName(name); {
	case err != nil && origin == config.SettingsFile:
		message, remedy := hint.Split(err)
		a.Diagnostics = append(a.Diagnostics, config.Diagnostic{
			Position: a.Inputs.Position(config.SettingsFile, "release"), Severity: config.SeverityError,
			Check: "release", Field: "release", Message: message, Remedy: remedy,
		})
	case err != nil && !a.Diagnostics.HasErrors():
		return Assets{}, err
	}
	return a, nil
}

// LoadNodes reads the files for adding nodes, reports their diagnostics, and returns their hosts.
func LoadNodes(options Options, single config.SingleNode) (Assets, site.Spec, error) {
	a, err := readState(options)
	if err != nil {
		return Assets{}, site.Spec{}, err
	}
	return a.LoadNodes(single)
}

// LoadNodes is the function of that name, for a directory whose install was loaded.
func (a Assets) LoadNodes(single config.SingleNode) (Assets, site.Spec, error) {
	// The lock only saves a request, if the cluster still runs that release.
	a.lock, _ = release.ReadLock(assetdir.Path(a.Dir, release.LockFile))
	a.files = site.LoadNodes(site.Dir(a.Dir), single)
	a.Inputs, a.BundleErr = a.files, nil
	// The bundle only saves a download too: the cluster says where its release is.
	if path := a.bundlePath(); path != "" && a.Supplies.Bundle == nil {
		a.Supplies.Bundle, _ = bundle.Open(path)
	}
	a.Diagnostics = a.validateFiles(version.Version{})
	if err := a.Report(a.Diagnostics); err != nil {
		return Assets{}, site.Spec{}, err
	}
	spec, err := a.Inputs.Spec()
	return a, spec, err
}

// NodesToAdd returns the hosts of nodes-config.yaml, which is optional, and reports its diagnostics.
func (a Assets) NodesToAdd() ([]site.Host, error) {
	if len(site.Checksums(site.Dir(a.Dir), config.NodesConfigFile)) == 0 {
		return nil, nil
	}
	_, nodes, err := a.LoadNodes(config.SingleNode{})
	return nodes.Hosts, err
}

// AddedNodes returns the names and addresses of those that the state remembers, since nodes-config.yaml is often rewritten.
func (a Assets) AddedNodes() (hosts []site.Host) {
	for _, id := range slices.Concat(a.State.Nodes.Hosts, a.State.Nodes.Rollout.Added) {
		hosts = append(hosts, site.Host{Name: id.Name, Role: sitefiles.EarlierNode, Addresses: id.Addresses})
	}
	return hosts
}

// FindAddedHost finds a node's BMC, although nodes-config.yaml may have been rewritten for later nodes.
func (o Options) FindAddedHost(node assetdir.HostID) site.Host {
	sources := []config.SingleNode{{}}
	for _, mac := range node.MACs {
		sources = append(sources, config.SingleNode{MACAddress: mac, Hostname: node.Name})
	}
	var found site.Host
	for _, source := range sources {
		spec, _ := site.LoadNodes(site.Dir(o.Dir), source).Spec() // only manifests can fail to load
		for _, host := range spec.Hosts {
			if node.SharesMAC(host.ID().MACs) && found.BMC.Address == "" {
				found = host
			}
		}
	}
	return found
}

func readState(options Options) (Assets, error) {
	options = options.WithDefaults()
	options.warnOfUnknownChecks()
	state, err := assetdir.ReadState(options.Dir)
	return Assets{Options: options, State: state}, err
}

func (a Assets) validate(release version.Version) config.Diagnostics {
	return append(a.validateFiles(release), a.bundleDiagnostics()...)
}

func (a Assets) validateFiles(release version.Version) config.Diagnostics {
	name, _ := a.releaseName()
	found := ValidateFor(a.Inputs, name, release)
	if configs := a.Inputs.ConfigsToCompare; configs != nil && !found.HasErrors() {
		if inConfigs := ValidateFor(*configs, name, release); inConfigs.HasErrors() {
			found = inConfigs
		} else {
			found = append(found, disagreements(*configs, a.Inputs, release)...)
		}
	}
	return slices.DeleteFunc(found, func(d config.Diagnostic) bool { return d.Severity == config.SeverityWarning && a.Skips(d.Check) })
}

// disagreements names the manifests that do not say what the configs say.
func disagreements(configs, edited site.Inputs, release version.Version) config.Diagnostics {
	problem := config.Diagnostic{
		Severity: config.SeverityError, Check: CheckManifestsAgree,
		Message: "this file disagrees with " + strings.Join(site.ConfigFiles, " and ") +
			", and both were modified after the manifests were generated",
		Remedy: "remove " + ztp.Folder + "/ and " + site.MirrorFiles[0] + " to build from the configs, " +
			"or move " + config.InstallConfigFile + " away to build from the manifests",
	}
	names, err := differences(configs, edited, release)
	if err != nil {
		problem.File = ztp.Folder
		problem.Message = "cannot compare the manifests with the configs: " + err.Error()
		return config.Diagnostics{problem}
	}
	var found config.Diagnostics
	for _, name := range names {
		problem.File = name
		found = append(found, problem)
	}
	return found
}

func differences(a, b site.Inputs, release version.Version) ([]string, error) {
	first, err := a.Spec()
	if err != nil {
		return nil, err
	}
	second, err := b.Spec()
	if err != nil {
		return nil, err
	}
	return manifests.Differences(first, second, release)
}
