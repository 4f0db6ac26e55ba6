package config

import (
	"bytes"
	"crypto/fips140"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/format/noproxy"
	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/util/option"
)

// exampleKey is the fingerprint of the key in examples/.
const exampleKey = "SHA256:JjmtBrQMzbE1tb6jPkVI+LSwH07M8yPDyRRnGI5MAGQ"

var acceptedKeyTypes = []string{
	ssh.KeyAlgoRSA, "ssh-dss", ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
}

func (c *checker) checkSSHKeys(at field, keys string) {
	if strings.Contains(keys, "PRIVATE KEY") {
		c.fail(idSSHKey, at, "this is a private key", "paste the public one, from the .pub file")
		return
	}
	for i, line := range slices.Collect(strings.Lines(normalizeSSHKeys(keys))) {
		key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
		switch {
		case err != nil:
			c.fail(idSSHKey, at, fmt.Sprintf("entry %d is not an SSH public key", i+1),
				"paste each .pub file on one line, whole")
		case c.Install != nil && c.Install.FIPS && key.Type() != ssh.KeyAlgoRSA && !strings.HasPrefix(key.Type(), "ecdsa-sha2-nistp"):
			c.fail(idSSHKey, at, fmt.Sprintf("FIPS mode does not allow a key of type %s", key.Type()), "use an ssh-rsa or ecdsa key")
		case ssh.FingerprintSHA256(key) == exampleKey:
			c.advise(idPlaceholder, at, "this is the example's key; the install goes ahead, but you cannot log in to the hosts",
				"paste your own public key")
		case len(options) > 0:
			c.willFail(idServiceRefuses, at,
				fmt.Sprintf("the service refuses the options in front of key %d", i+1), "remove them")
		case !slices.Contains(acceptedKeyTypes, key.Type()):
			c.willFail(idServiceRefuses, at, fmt.Sprintf("the service refuses a key of type %s", key.Type()),
				"use an ssh-ed25519, ecdsa or ssh-rsa key, and add this one to the installed cluster")
		}
	}
}

func (c *checker) checkTrustBundle() {
	policy := inInstall("additionalTrustBundlePolicy")
	c.oneOf(policy, c.Install.AdditionalTrustBundlePolicy, "Proxyonly", "Always")
	if c.Install.AdditionalTrustBundlePolicy == "Always" && !c.release.HasTrustBundlePolicy() {
		c.advise(idNoEffect, policy, fmt.Sprintf("this has no effect: release %s does not support it", c.release),
			"use 4.18.20, 4.19.2 or later, or set spec.trustedCA of the cluster's Proxy after the install")
	}
	c.checkCertificates(inInstall("additionalTrustBundle"), []byte(c.Install.AdditionalTrustBundle))
}

func (c *checker) checkCertificates(at field, rest []byte) {
	const remedy = "paste whole PEM certificates, each line indented alike, after a |"
	for n := 1; len(bytes.TrimSpace(rest)) > 0; n++ {
		var block *pem.Block
		before := rest
		block, rest = pem.Decode(rest)
		if block == nil || bytes.Count(before[:len(before)-len(rest)], []byte("-----BEGIN")) > 1 {
			c.fail(idTrustBundle, at, fmt.Sprintf("certificate %d is not PEM", n), remedy)
			return
		}
		cert, err := x509.ParseCertificate(block.Bytes)
		switch now := time.Now(); {
		case err != nil:
			c.fail(idTrustBundle, at, fmt.Sprintf("block %d (%s) is not an X.509 certificate", n, block.Type), remedy)
		case now.After(cert.NotAfter):
			c.mayFail(idCAExpired, at,
				fmt.Sprintf("certificate %d (%s) expired on %s and nothing that it signed is trusted", n, cert.Subject,
					cert.NotAfter.Format(time.DateOnly)), "replace it with the current one")
		case now.Before(cert.NotBefore):
			c.mayFail(idCAExpired, at,
				fmt.Sprintf("certificate %d (%s) is not valid before %s", n, cert.Subject, cert.NotBefore.Format(time.DateOnly)),
				"check this machine's clock and the CA's")
		case cert.Version < 3 || !cert.IsCA:
			c.advise(idNotACA, at,
				fmt.Sprintf("certificate %d (%s) is not a version 3 CA, and is trusted only for itself", n, cert.Subject),
				"add the CA that signed it")
		}
	}
}

func (c *checker) checkProxy() {
	proxy, at := c.Install.Proxy, inInstall("proxy")
	if proxy == nil {
		return
	}
	if proxy.HTTPProxy == "" && proxy.HTTPSProxy == "" {
		c.fail(idRequired, at, "neither httpProxy nor httpsProxy is set", "set one, or remove proxy")
		return
	}
	c.checkProxyURL(at.key("httpProxy"), proxy.HTTPProxy, "http")
	c.checkProxyURL(at.key("httpsProxy"), proxy.HTTPSProxy, "http", "https")
	c.checkNoProxy(at.key("noProxy"), proxy.NoProxy)
	c.checkProxyBypass(proxy.NoProxy, at.key("noProxy"))
}

func (c *checker) checkNoProxy(at field, list string) {
	if list == "" || list == "*" {
		return
	}
	for entry := range strings.SplitSeq(list, ",") {
		if _, err := netip.ParsePrefix(entry); err != nil && !isHostOrIP(strings.TrimPrefix(entry, ".")) {
			c.fail(idValue, at, fmt.Sprintf("%q is not an address, network or domain", redactURL(entry)),
				"separate entries with commas and no spaces, and write .example.com for all names in a domain")
		} else if hasLongLabel(entry) {
			c.willFail(idServiceRefuses, at, fmt.Sprintf("the service refuses %q, which has too long a label", entry),
				"correct or remove it")
		}
	}
}

func (c *checker) checkProxyURL(at field, text string, schemes ...string) {
	if text == "" {
		return
	}
	parsed, err := url.Parse(text)
	if err != nil || !slices.Contains(schemes, parsed.Scheme) || !isHostOrIP(parsed.Hostname()) || strings.ContainsAny(text, " \"\\") {
		c.fail(idValue, at, fmt.Sprintf("%q is not an %s URL", redactURL(text), strings.Join(schemes, " or ")),
			"write it as in http://proxy.example.com:3128, and percent-encode a password")
		return
	}
	// In http://me:12/secret@host the host is "me", and the rest would be written out as no secret.
	if strings.Contains(parsed.EscapedPath()+parsed.RawQuery+parsed.EscapedFragment(), "@") {
		c.fail(idValue, at,
			fmt.Sprintf("the credentials in %q contain a /, ? or #, which ends the hostname", redactURL(text)),
			"write them as %2F, %3F and %23")
		return
	}
	if parsed.Scheme == "https" && !c.release.HasHTTPSProxyScheme() {
		c.willFail(idServiceRefuses, at, fmt.Sprintf("the service of release %s refuses a proxy URL that starts with https://", c.release),
			"use the proxy's http:// URL, which also carries HTTPS, or use 4.23 or later")
	}
	if c.Install == nil {
		return
	}
	address, _ := netip.ParseAddr(parsed.Hostname())
	for _, network := range c.Install.Networking.networks() {
		if network.kind != machineKind && network.prefix.Contains(address) {
			c.fail(idValue, at,
				fmt.Sprintf("the proxy's address %s is inside the %s %s", address, network.kind, network.prefix), "move that network")
		}
	}
}

// checkProxyBypass looks for cluster traffic that would go to the proxy. The
// cluster itself exempts its networks and api-int, and bareboot the rendezvous host.
func (c *checker) checkProxyBypass(list string, at field) {
	ic := c.Install
	domain := ic.Metadata.Name + "." + strings.TrimSuffix(ic.BaseDomain, ".")
	if isDNSName(domain) && !noproxy.Covers(list, "oauth-openshift.apps."+domain) {
		c.mayFail(idProxyCatchesCluster, at,
			fmt.Sprintf("the cluster's own checks of *.apps.%s go through the proxy, which may not reach them", domain),
			fmt.Sprintf("add .%s to noProxy", domain))
	}
	for _, host := range c.mirrorHosts() {
		if !noproxy.Covers(list, host) {
			c.mayFail(idProxyCatchesMirror, at,
				fmt.Sprintf("pulls from the mirror %s go through the proxy, which may not reach it", host),
				"add the mirror's name to noProxy")
		}
	}
}

var repository = regexp.MustCompile(`^(\*\.)?([a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?|\[[0-9a-fA-F:]+\])(:[0-9]{1,5})?` +
	`(/[a-z0-9]+((\.|_|__|-+)[a-z0-9]+)*)*$`)

func (c *checker) checkMirrors() {
	secret, secretErr := pullsecret.Parse(string(c.Install.PullSecret))
	reported := map[string]bool{}
	check := func(at field, name string) bool {
		if !repository.MatchString(name) {
			c.fail(idValue, at, fmt.Sprintf("%q is not a repository", redactURL(name)),
				"write host[:port]/path in lower case, with no scheme, tag or digest")
		}
		return repository.MatchString(name)
	}
	for i, source := range c.Install.ImageDigestSources {
		at := inInstall("imageDigestSources").index(i)
		check(at.key("source"), source.Source)
		c.oneOf(at.key("sourcePolicy"), source.SourcePolicy, "NeverContactSource", "AllowContactingSource")
		if len(source.Mirrors) == 0 {
			c.advise(idNoEffect, at, "a source without mirrors has no effect", "list its mirrors, or remove it")
		} else if mirror.IsWildcard(source.Source) {
			c.advise(idNoEffect, at,
				fmt.Sprintf("the wildcard source %s is left out, since the release's installer refuses it", source.Source),
				"name each registry that it stands for")
		}
		for j, location := range source.Mirrors {
			host, _, _ := strings.Cut(location, "/")
			_, known := secret.For(location)
			if !check(at.key("mirrors").index(j), location) {
				continue
			}
			if mirror.InstallerTakes(source.Source) && !mirror.InstallerTakes(location) {
				c.willFail(idServiceRefuses, at.key("mirrors").index(j), "the release's installer refuses the mirror "+location,
					"give the registry's name a domain or a port; on Docker Hub, name a whole repository")
			}
			if !known && secretErr == nil && !reported[host] {
				reported[host] = true
				c.mayFail(idMirrorCredentials, at.key("mirrors").index(j),
					fmt.Sprintf("the pull secret has no entry for %s", host), "add one, unless the mirror allows anonymous pulls")
			}
		}
	}
	if len(c.mirrorHosts()) == 0 {
		return
	}
	at := inInstall("imageDigestSources")
	if strings.TrimSpace(c.Install.AdditionalTrustBundle) == "" {
		c.mayFail(idMirrorCA, at, "there is no additionalTrustBundle, and the hosts trust only public CAs",
			"add the CA of the mirror, unless a public one signed it")
	}
	if c.Settings.SiteServer != nil {
		at = inSiteServer("services")
	}
	if len(c.NTPSources()) == 0 && !c.Settings.SiteServer.Runs(ServiceNTP) {
		c.mayFail(idMirrorNTP, at,
			"a mirrored site seldom reaches public time servers, and hosts whose clocks are 4 minutes apart are refused",
			"set additionalNTPSources in "+AgentConfigFile+", unless DHCP names a time server")
	}
}

func (c *checker) mirrorHosts() []string {
	hosts := map[string]bool{}
	for _, source := range c.Install.ImageDigestSources {
		for _, mirror := range source.Mirrors {
			if host, _, _ := strings.Cut(mirror, "/"); repository.MatchString(mirror) {
				hosts[host] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(hosts))
}

func (c *checker) checkFIPS() {
	if c.Install.FIPS && !fips140.Enabled() {
		c.advise(idFIPSBuildMachine, inInstall("fips"),
			"the cluster runs in FIPS mode, but its four signer keys are made on this build machine, "+
				"by bareboot outside FIPS mode; the install goes ahead",
			fmt.Sprintf("if your policy covers those keys, set GODEBUG=fips140=on and use %s", option.NewIdentity))
	}
}
