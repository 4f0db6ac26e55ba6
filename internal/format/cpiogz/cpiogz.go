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

// WithFolders lists each folder before its files: the kernel skips a file whose folder it has not seen.
func WithFolders(files []File) []File {
	var all []File
	seen := map[string]bool{".": true, "/": true}
	var addFolder func(string)
	addFolder = func(name string) {
		if !seen[name] {
			seen[name] = true
			addFolder(path.Dir(name))
			all = append(all, File{Path: name, Mode: fs.ModeDir | 0o755})
		}
	}
	for _, file := range files {
		addFolder(path.Dir(file.Path))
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
		kind := map[fs.FileMode]cpio.FileMode{0: cpio.TypeReg, fs.ModeDir: cpio.TypeDir, fs.ModeSymlink: cpio.TypeSymlink}[file.Mode.Type()]
		if err := archive.WriteHeader(&cpio.Header{Name: file.Path, Mode: kind | cpio.FileMode(file.Mode.Perm()), Size: int64(len(file.Data))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(file.Data); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), compressor.Close())
	return buffer.Bytes(), err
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
		if files[header.Name], err = io.ReadAll(archive); err != nil {
			return nil, err
		}
	}
}
