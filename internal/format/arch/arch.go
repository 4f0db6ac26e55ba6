// Package arch translates between the two spellings of a CPU architecture.
package arch

// RPM returns the spelling of tags, ISO names and the service. Empty means x86_64.
func RPM(name string) string {
	switch name {
	case "", "amd64":
		return "x86_64"
	case "arm64":
		return "aarch64"
	}
	return name
}

// OCI returns the spelling of image platforms and install-config.yaml. Empty means amd64.
func OCI(name string) string {
	switch name {
	case "", "x86_64":
		return "amd64"
	case "aarch64":
		return "arm64"
	}
	return name
}
