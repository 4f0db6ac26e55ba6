package site

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path"

	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/pkg/config"
)

// The input files that bareboot can also generate, and those that it generates them from.
var (
	ManifestFiles = inDirectory(ztp.Folder, ztp.Files...)
	MirrorFiles   = inDirectory(ztp.MirrorFolder, ztp.RegistriesConfFile, ztp.CABundleFile)
	ConfigFiles   = []string{config.InstallConfigFile, config.AgentConfigFile}
)

func inDirectory(directory string, names ...string) []string {
	var paths []string
	for _, name := range names {
		paths = append(paths, path.Join(directory, name))
	}
	return paths
}

// Dir is an asset directory as an fs.FS. Unlike any other, its files may name files outside it.
type Dir string

// Open implements fs.FS.
func (d Dir) Open(name string) (fs.File, error) { return os.DirFS(string(d)).Open(name) }

// Stat implements fs.StatFS, so that a named pipe is not opened.
func (d Dir) Stat(name string) (fs.FileInfo, error) { return fs.Stat(os.DirFS(string(d)), name) }

// Checksum returns the SHA-256 of some content, in hex.
func Checksum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// Checksums returns the checksum of each file that exists. Validation reports those that cannot be read.
func Checksums(files fs.FS, names ...string) map[string]string {
	const maxSize = 16 << 20
	sums := map[string]string{}
	for _, name := range names {
		info, err := fs.Stat(files, name)
		if err != nil {
			continue
		}
		sums[name] = "unread"
		if !info.Mode().IsRegular() || info.Size() > maxSize {
			continue
		}
		if data, err := fs.ReadFile(files, name); err == nil {
			sums[name] = Checksum(data)
		}
	}
	return sums
}
