package configs

// Trust says how the BMCs' certificates are checked.
type Trust struct {
	CAFile              string
	Insecure, LegacyTLS bool
}

func (t Trust) entries() (keys mapping) {
	if t.Insecure {
		keys.add("disableCertificateVerification", true)
	}
	if t.CAFile != "" {
		keys.add("caFile", t.CAFile)
	}
	if t.LegacyTLS {
		keys.add("legacyTLS", true)
	}
	return keys
}

// BMCConfig returns bmc.yaml, or nil if no host has a BMC.
func BMCConfig(hosts []Host, trust Trust) ([]byte, error) {
	entries := bmcEntries(hosts, nil)
	if len(entries) == 0 {
		return nil, nil
	}
	var document mapping
	if defaults := trust.entries(); defaults != nil {
		document.add("defaults", defaults)
	}
	document.add("hosts", withComment(entries, "Keep this file out of git, or use passwordEnv or passwordFile."))
	return encode(document)
}

// bmcEntries ends each entry with the same extra keys.
func bmcEntries(hosts []Host, extra mapping) (entries []mapping) {
	for _, host := range hosts {
		if host.BMC == "" {
			continue
		}
		password := entry{"password", quoted(host.Password)}
		if host.PasswordEnv != "" {
			password = entry{"passwordEnv", quoted(host.PasswordEnv)}
		}
		keys := mapping{{"hostname", host.Hostname}, {"address", host.BMC}, {"username", quoted(host.Username)}, password}
		entries = append(entries, append(keys, extra...))
	}
	return entries
}
