package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/pullsecret"
)

// anonymous stands in for a pull secret that OKD does not need, since the service wants one entry.
// Its auth is the base64 of anonymous:no-pull-secret-needed.
const (
	anonymousRegistry = pullsecret.AnonymousRegistry
	anonymous         = `{"auths":{"` + anonymousRegistry + `":{"auth":"YW5vbnltb3VzOm5vLXB1bGwtc2VjcmV0LW5lZWRlZA=="}}}`
)

func orAnonymous(secret Secret) Secret {
	if slices.Contains([]string{"", "{}", `{"auths":{}}`}, strings.Join(strings.Fields(string(secret)), "")) {
		return anonymous
	}
	return secret
}

// readPullSecretFile adds the file's entries to install-config.yaml's.
func (c *loader) readPullSecretFile() {
	file, at := c.Settings.PullSecretFile, inSettings("pullSecretFile")
	if file == "" || !c.exists(at, file) {
		return
	}
	text, ok := c.text(file)
	if !ok {
		return
	}
	normalized := pullsecret.Normalize(string(text))
	if _, err := pullsecret.Parse(normalized); err != nil {
		c.fail(idPullSecret, field{file: file}, err.Error(), "use the JSON of Red Hat's console, or the auth.json of `podman login`")
		return
	}
	c.secretInFile = normalized
	if c.Install == nil {
		return
	}
	if _, err := pullsecret.Parse(string(c.Install.PullSecret)); err == nil {
		c.written[inInstall("pullSecret")] = at
	}
	c.Install.PullSecret = Secret(pullsecret.Merge(string(c.Install.PullSecret), normalized))
}

// releaseName returns the version or pull spec that is asked for, or "".
func (c *checker) releaseName() string {
	if c.Settings.Release == "" && c.given != nil {
		return c.given.ReleaseImage()
	}
	return c.Settings.Release
}

// isOKD also knows a pull spec whose version has not been looked up yet.
func (c *checker) isOKD() bool {
	return c.release.IsOKD() || c.release.IsZero() && strings.Contains(c.releaseName(), "okd")
}

func (c *checker) checkPullSecret() {
	const remedy = "paste the whole pull secret, in single quotes"
	at := inInstall("pullSecret")
	secret, err := pullsecret.Parse(string(c.Install.PullSecret))
	if err != nil {
		c.fail(idPullSecret, at, err.Error(), remedy)
	}
	mayBeInFile := c.Settings.PullSecretFile != "" && c.loading.HasErrors()
	if _, isMissing := secret[anonymousRegistry]; isMissing && len(secret) == 1 && !c.isOKD() && !mayBeInFile {
		c.fail(idPullSecret, at, "the pull secret is missing", remedy+"; only an OKD release needs none")
	}
	if isPlaceholder(secret) {
		c.checkPlaceholderSecret(secret, at)
		return
	}
	for _, registry := range slices.Sorted(maps.Keys(secret)) {
		entry, name := secret[registry], redactURL(registry)
		switch _, password, ok := entry.Login(); {
		case entry.Auth == "" && entry.CredsStore == "":
			c.fail(idPullSecret, at, fmt.Sprintf("the entry for %q has no auth", name), remedy)
		case entry.Auth == "" && c.release.HasOptionalRegistryAuth():
			c.mayFail(idPullSecretAuth, at, fmt.Sprintf("the entry for %q names a credential store, which the hosts do not have", name),
				"add its auth, unless that registry allows anonymous pulls")
		case !ok:
			c.willFail(idPullSecretAuth, at,
				fmt.Sprintf("the service refuses the entry for %q, whose auth is not the base64 of user:password", name), encodeRemedy)
		case strings.Contains(password, ":") && !c.release.HasColonInPassword():
			c.willFail(idPullSecretAuth, at,
				fmt.Sprintf("the service of release %s refuses the entry for %q, whose password has a colon", c.release, name),
				"change the password, or use 4.14.31, 4.15.19 or later")
		case strings.HasSuffix(password, "\n") && registry != okdDummyRegistry:
			c.mayFail(idPullSecretAuth, at, fmt.Sprintf("the password for %q ends in a line break, as `echo` leaves it", name),
				encodeRemedy)
		}
	}
}

const (
	encodeRemedy = "make it with: printf %s 'user:password' | base64 -w0"
	// okdDummyRegistry is in the pull secret that OKD's documentation suggests.
	okdDummyRegistry = "fake"
)

// isPlaceholder reports whether the only entry is that of examples/, or OKD's dummy.
func isPlaceholder(secret pullsecret.Secret) bool {
	user, password, _ := secret["registry.example.com"].Login()
	_, _, isDummy := secret[okdDummyRegistry].Login()
	return len(secret) == 1 && (user == "user" && password == "password" || isDummy)
}

func (c *checker) checkPlaceholderSecret(secret pullsecret.Secret, at field) {
	const (
		message = "this is a placeholder, with no credentials for the release's registry"
		remedy  = "paste yours from https://console.redhat.com/openshift/install/pull-secret, or that of your mirror"
	)
	sources := c.mirrorHosts()
	if registry, _, isPullSpec := strings.Cut(c.releaseName(), "/"); isPullSpec && registry != "quay.io" {
		sources = append(sources, registry)
	}
	switch {
	case c.isOKD(), slices.ContainsFunc(sources, func(registry string) bool { return secret[registry].Auth != "" }):
	case len(sources) > 0: // they may allow anonymous pulls
		c.mayFail(idPlaceholder, at, message, remedy)
	default:
		c.willFail(idPlaceholder, at, message, remedy)
	}
}
