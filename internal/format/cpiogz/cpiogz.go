// Package cpiogz packs files as a gzipped cpio archive, the format of an initrd.
package cpiogz

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"path"

	"github.com/cavaliergopher/cpio"
)

// Header starts every archive of Pack.
const Header = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"

// File is a member. The Data of a symbolic link is its target.
type File struct {
	Path string
	Mode fs.FileMode
	Data []byte
}

// WithFolders lists each directory before its files: the kernel skips a file whose directory it has not seen.
func WithFolders(files []File) []File {
	var all []File
	seen := map[string]bool{".": true, "/": true}
	var addDir func(string)
	addDir = func(name string) {
		if !seen[name] {
			seen[name] = true
			addDir(path.Dir(name))
			all = append(all, File{Path: name, Mode: fs.ModeDir | 0o755})
		}
	}
	for _, file := range files {
		addDir(path.Dir(file.Path))
		all = append(all, file)
	}
	return all
}

// Pack returns the archive. The same files give the same bytes.
func Pack(files []File) ([]byte, error) {
	var buffer bytes.Buffer
	compressor := gzip.NewWriter(&buffer)
	archive := cpio.NewWriter(compressor)
	for _, file := range files {
		header := &cpio.Header{Name: file.Path, Mode: cpioMode(file.Mode), Size: int64(len(file.Data))}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(file.Data); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), compressor.Close())
	return buffer.Bytes(), err
}

func cpioMode(mode fs.FileMode) cpio.FileMode {
	permissions := cpio.FileMode(mode.Perm())
	switch mode.Type() {
	case fs.ModeDir:
		return permissions | cpio.TypeDir
	case fs.ModeSymlink:
		return permissions | cpio.TypeSymlink
	}
	return permissions | cpio.TypeReg
}

// Unpack returns the content of the members by path, of the first archive and up to a limit in bytes.
func Unpack(packed io.Reader, limit int64) (map[string][]byte, error) {
	stream, err := gzip.NewReader(packed)
	if err != nil {
		return nil, err
	}
	stream.Multistream(false)
	files := map[string][]byte{}
	for archive := cpio.NewReader(io.LimitReader(stream, limit)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return nil, err
		}
		files[header.Name], err = io.ReadAll(archive)
		if err != nil {
			return nil, err
		}
		if int64(len(files[header.Name])) < header.Size {
			return nil, io.ErrUnexpectedEOF
		}
	}
}
