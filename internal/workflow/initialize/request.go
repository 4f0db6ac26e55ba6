package initialize

import (
	"bytes"
	"cmp"
	"context"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/yamldoc"
	"github.com/bareboot/bareboot/internal/site/sheet"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow/bundles"
	"github.com/bareboot/bareboot/internal/workflow/discover"
	"github.com/bareboot/bareboot/pkg/config"
)

// Request has what the sheet does not say. What it leaves out is as in the directory's last run.
type Request struct {
	discover.Request
	// NodeIP and NodeMAC describe a single node, in place of a sheet.
	NodeIP, NodeMAC string

	Name, Domain string
	// Platform is none for several hosts behind the user's load balancer. Otherwise it follows from the hosts.
	Platform             string
	APIVIPs, IngressVIPs []string

	PullSecretFile, SSHKeyFile, RegistryCAFile string
	// Mirrors are each SOURCE=MIRROR.
	Mirrors []string
	// SiteServer is the address of this machine, if it is to be the registry, DNS and NTP server.
	SiteServer string

	// Rediscover reads the BMCs that an earlier run has read.
	Rediscover bool
	// UpdateBooted names the clusters that are updated although their hosts were booted. Force does not do that.
	UpdateBooted []string
	// IsInteractive is set if the caller runs again after a MissingError.
	IsInteractive bool
}

// recall completes the request from the last run and from the directory's files, and notes the answers for the next run.
func (r *run) recall(context.Context) (err error) {
	if r.earlier, err = assetdir.ReadOrigin(r.Dir); err != nil {
		return err
	}
	request := &r.request
	if _, err := discover.ParseAddresses(option.SiteServer, request.SiteServer); err != nil {
		return err
	}
	if request.Sheet != "" && request.NodeIP+request.NodeMAC != "" {
		return hint.Errorf("%s and %s describe a single node, in place of a sheet", option.NodeIP, option.MACAddress).
			WithHint("leave them out, or %s", option.Sheet)
	}
	r.answers = r.earlier.Answers
	r.forgetReplacedAnswers()
	r.exchangeAnswers()
	if err := r.notePaths(); err != nil {
		return err
	}
	if r.mirrors, err = bundles.ParseMirrors(r.answers.Mirrors); err != nil {
		return err
	}
	return cmp.Or(r.readSSHKey(), r.readTrustBundle(), r.readPullSecret(), r.recallRelease())
}

// forgetReplacedAnswers drops those that a new option would contradict.
func (r *run) forgetReplacedAnswers() {
	request, answers := r.request, &r.answers
	if answers.Sheet != "" && !filepath.IsAbs(answers.Sheet) {
		answers.Sheet = assetdir.Path(r.Dir, answers.Sheet)
	}
	if request.Sheet != "" {
		answers.NodeIP, answers.NodeMAC = "", ""
		if filepath.Base(request.Sheet) != filepath.Base(answers.Sheet) {
			answers.Worksheet = ""
		}
	}
	if request.NodeIP != "" {
		answers.Sheet, answers.Worksheet = "", ""
	}
	if request.Insecure || request.CAFile != "" {
		answers.Insecure, answers.BMCCAFile = false, ""
	}
}

// exchangeAnswers gives each option that was left out its last value, and notes each that was given.
func (r *run) exchangeAnswers() {
	request, shared, answers := &r.request, &r.request.Request, &r.answers
	discover.Exchange(shared, option.Sheet, &request.Sheet, &answers.Sheet)
	discover.Exchange(shared, option.Worksheet, &request.Worksheet, &answers.Worksheet)
	discover.Exchange(shared, option.NodeIP, &request.NodeIP, &answers.NodeIP)
	discover.Exchange(shared, option.MACAddress, &request.NodeMAC, &answers.NodeMAC)
	discover.Exchange(shared, option.ClusterName, &request.Name, &answers.Name)
	discover.Exchange(shared, option.Domain, &request.Domain, &answers.Domain)
	discover.Exchange(shared, option.Platform, &request.Platform, &answers.Platform)
	discover.Exchange(shared, option.APIVIPs, &request.APIVIPs, &answers.APIVIPs)
	discover.Exchange(shared, option.IngressVIPs, &request.IngressVIPs, &answers.IngressVIPs)
	discover.Exchange(shared, option.RendezvousIP, &request.RendezvousIP, &answers.RendezvousIP)
	discover.Exchange(shared, option.NTPSources, &request.NTPSources, &answers.NTPSources)
	discover.Exchange(shared, option.SiteServer, &request.SiteServer, &answers.SiteServer)
	discover.Exchange(shared, option.CAFile, &request.CAFile, &answers.BMCCAFile)
	discover.Exchange(shared, option.Insecure, &request.Insecure, &answers.Insecure)
	discover.Exchange(shared, option.LegacyTLS, &request.LegacyTLS, &answers.LegacyTLS)
	discover.Exchange(shared, option.Mirrors, &request.Mirrors, &answers.Mirrors)
	discover.Exchange(shared, option.Bundle, &r.Bundle, &answers.Bundle)
	shared.ExchangeNetwork(answers)
	answers.Mirrors = slices.DeleteFunc(slices.Clone(answers.Mirrors), func(pair string) bool { return pair == "" })
}

// notePaths makes them independent of the working directory. A sheet in the directory may move with it.
func (r *run) notePaths() (err error) {
	for _, path := range []*string{&r.answers.Sheet, &r.answers.BMCCAFile, &r.answers.Bundle} {
		if *path == "" {
			continue
		}
		if *path, err = filepath.Abs(*path); err != nil {
			return err
		}
	}
	if name, isInside := discover.NameIn(r.Dir, r.answers.Sheet); isInside {
		r.answers.Sheet = name
	}
	return nil
}

func (r *run) readSSHKey() error {
	path := r.request.SSHKeyFile
	if path == "" {
		return nil
	}
	const remedy = "name the file of a public key, such as ~/.ssh/id_ed25519.pub; `ssh-keygen` makes one"
	text, err := yamldoc.ReadText(path)
	switch {
	case err != nil:
		return hint.Errorf("%s: %w", option.SSHKey, err).WithHint(remedy)
	case bytes.Contains(text, []byte("PRIVATE KEY")) || bytes.HasPrefix(text, []byte("PuTTY-User-Key-File")):
		return hint.Errorf("%s: %s is a private key", option.SSHKey, path).WithHint(remedy)
	case len(bytes.TrimSpace(text)) == 0:
		return hint.Errorf("%s: %s is empty", option.SSHKey, path).WithHint(remedy)
	}
	r.answers.SSHKey = strings.TrimSpace(strings.ReplaceAll(string(text), "\r\n", "\n"))
	return nil
}

func (r *run) readTrustBundle() error {
	text, err := bundles.ReadCAs(r.request.RegistryCAFile)
	if bytes.Contains(text, []byte("PRIVATE KEY")) {
		return hint.Errorf("%s holds a private key", r.request.RegistryCAFile).WithHint("name a file with only the CA's certificate")
	}
	if text != nil || r.request.Gives(option.RegistryCA) {
		r.answers.TrustBundle = strings.ReplaceAll(string(text), "\r\n", "\n")
	}
	return err
}

// readPullSecret falls back on the one that the last run wrote, which is stored nowhere else.
func (r *run) readPullSecret() (err error) {
	if r.request.PullSecretFile != "" {
		r.pullSecret, err = bundles.ReadPullSecret(r.request.PullSecretFile)
		return err
	}
	if r.earlier.HasClusters && r.checksumOf(pullSecretFile) != "" {
		r.pullSecret, err = bundles.ReadPullSecret(assetdir.Path(r.Dir, pullSecretFile))
		return err
	}
	var install struct {
		PullSecret string `json:"pullSecret" text:"json"`
	}
	r.decode(config.InstallConfigFile, &install)
	if install.PullSecret != "" && install.PullSecret != okdPullSecret {
		r.pullSecret = []byte(install.PullSecret)
	}
	return nil
}

// decode takes what it can of a file, which may be missing or wrong.
func (r *run) decode(name string, into any) {
	text, _ := yamldoc.ReadText(assetdir.Path(r.Dir, name))
	documents, _ := yamldoc.Parse(text)
	for _, document := range documents {
		document.Decode(into)
	}
}

func (request Request) defaults(rows *sheet.Sheet) (sheet.Defaults, error) {
	defaults, err := request.Defaults(rows)
	if err != nil {
		return defaults, err
	}
	if !slices.Contains([]string{"", config.PlatformBareMetal, config.PlatformNone}, request.Platform) {
		return defaults, hint.Errorf("%s: invalid platform %q", option.Platform, request.Platform).
			WithHint("use baremetal or none; set another in %s afterwards", config.InstallConfigFile)
	}
	defaults.Domain = strings.Trim(strings.ToLower(request.Domain), ".")
	if defaults.APIVIPs, err = discover.ParseAddresses(option.APIVIPs, request.APIVIPs...); err != nil {
		return defaults, err
	}
	defaults.IngressVIPs, err = discover.ParseAddresses(option.IngressVIPs, request.IngressVIPs...)
	slices.SortFunc(defaults.APIVIPs, netip.Addr.Compare)
	slices.SortFunc(defaults.IngressVIPs, netip.Addr.Compare)
	return defaults, err
}
