package testenv

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing/fstest"
)

// placeholders gives the examples another SSH key, and a second registry beside their own.
var placeholders = strings.NewReplacer(
	"IKjECsXsGhC7ESa+0BaAGWKMmL7vPMmgtRXrzMfEI1OV", "IAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAB",
	`{"auths":{`, `{"auths":{"own.example.com":{"auth":"dXNlcjpwYXNzd29yZA=="},`,
)

// Example returns a directory of examples/ as a user who has replaced its placeholders would have it.
func Example(name string) (fs.FS, error) {
	dir := filepath.Join(Root(), "examples", name)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	files := fstest.MapFS{}
	for _, entry := range entries {
		if entry.IsDir() {
			continue
		}
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		files[entry.Name()] = &fstest.MapFile{Data: []byte(placeholders.Replace(string(text))), Mode: 0o644}
	}
	return files, nil
}
