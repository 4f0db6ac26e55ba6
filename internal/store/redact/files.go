package redact

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/format/yamldoc"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/config"
)

// secretMarkers are in every file that holds a secret. A long list of hosts often has none, and is not parsed.
var secretMarkers = regexp.MustCompile(`password|auth|token|psk|mka-cak|@`)

// InDirectory returns the secrets of an asset directory's input files, as Of does. It takes what can be
// read of them, whatever their errors.
func InDirectory(dir string, getenv func(string) string) []string {
	names, _ := fs.Glob(os.DirFS(dir), ztp.Folder+"/*.yaml")
	var found []string
	for _, name := range append(names, config.InstallConfigFile, config.AgentConfigFile, config.NodesConfigFile, config.BMCFile) {
		text := readRegular(filepath.Join(dir, name))
		if !secretMarkers.MatchString(strings.ToLower(text)) {
			continue
		}
		documents, _ := yamldoc.Parse([]byte(text))
		for _, document := range documents {
			var content any
			document.Decode(&content)
			walk("", content, &found)
			if name == config.BMCFile {
				found = append(found, namedPasswords(dir, document, getenv)...)
			}
		}
	}
	walk("pullSecret", pullSecretFile(dir), &found)
	if registry, _ := assetdir.ReadRegistry(dir); registry != nil {
		walk("pullSecret", pullsecret.Of("site", registry.User, registry.Password), &found)
	}
	return spellings(found)
}

// pullSecretFile returns the content of the one that bareboot.yaml names, or else the file that it extends.
func pullSecretFile(dir string) string {
	own := readSettings(filepath.Join(dir, config.SettingsFile))
	if own.PullSecretFile != "" || own.Extends == "" {
		return readRegular(from(dir, own.PullSecretFile))
	}
	shared := from(dir, own.Extends)
	return readRegular(from(filepath.Dir(shared), readSettings(shared).PullSecretFile))
}

func readSettings(path string) (settings config.Settings) {
	documents, _ := yamldoc.Parse([]byte(readRegular(path)))
	for _, document := range documents {
		document.Decode(&settings)
	}
	return settings
}

func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// namedPasswords returns those that bmc.yaml keeps in a variable or a file.
func namedPasswords(dir string, document *yamldoc.Document, getenv func(string) string) (passwords []string) {
	type entry struct {
		Env  string `json:"passwordEnv"`
		File string `json:"passwordFile"`
	}
	var file struct {
		Defaults entry   `json:"defaults"`
		Hosts    []entry `json:"hosts"`
	}
	document.Decode(&file)
	for _, each := range append(file.Hosts, file.Defaults) {
		passwords = append(passwords, strings.TrimRight(readRegular(from(dir, each.File)), "\r\n"), getenv(each.Env))
	}
	return passwords
}

// readRegular leaves a pipe alone, which can be read only once.
func readRegular(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	text, _ := yamldoc.ReadText(path)
	return string(text)
}
