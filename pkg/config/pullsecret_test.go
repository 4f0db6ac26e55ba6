package config_test

import "testing"

func TestPlaceholdersAndMissingSecrets(t *testing.T) {
	const (
		example = `pullSecret='{"auths":{"registry.example.com":{"auth":"dXNlcjpwYXNzd29yZA=="}}}'`
		dummy   = `pullSecret='{"auths":{"fake":{"auth":"aWQ6cGFzcwo="}}}'`
		store   = `pullSecret='{"auths":{"quay.io":{"credsStore":"a"}}}'`
		okd     = "; release=4.19.0-okd-scos.1"
	)
	checkRules(t, "", []rule{
		{"sshKey=ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKjECsXsGhC7ESa+0BaAGWKMmL7vPMmgtRXrzMfEI1OV me", "advice placeholder", "cannot log in"},
		{example, "fails placeholder", "paste yours"},
		{example + "; @bareboot.yaml=release: mirror.example.com/a:4.20.2", "advice placeholder", "may fail"},
		{example + "; @bareboot.yaml=release: registry.example.com/a:4.20.2", "", ""},
		{example + okd, "", ""},
		{dummy, "fails placeholder", "paste yours"},
		{dummy + okd, "", ""},

		{"pullSecret=", "error pull-secret", "only an OKD release"},
		{"pullSecret=" + okd, "", ""},
		{`pullSecret='{"auths": {}}'` + okd, "", ""},
		{"pullSecret=; @bareboot.yaml=release: quay.io/okd/scos-release:latest", "", ""},

		{store + "; release=4.16.0", "fails pull-secret-auth", "the service refuses"},
		{store, "advice pull-secret-auth", "credential store"},
		{`pullSecret='{"auths":{"quay.io":{"auth":"YTpiCg=="}}}'`, "advice pull-secret-auth", "line break"},
	})
}
