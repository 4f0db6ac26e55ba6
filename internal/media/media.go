// Package media derives every way to boot from one base ISO and one config.
package media

import (
	"crypto/sha256"
	"fmt"
	"io"

	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/iso"
)

// RootfsPath is the file that a minimal ISO leaves out.
const RootfsPath = "images/pxeboot/rootfs.img"

// Set is a live system, ready for any medium.
type Set struct {
	// Base is unchanged.
	Base     *iso.Image
	BasePath string
	// Name starts every file's name, as in agent.x86_64.
	Name       string
	Config     []byte
	KernelArgs []string
	// Revision identifies the values in Config. It is empty unless that installs a cluster.
	Revision string
	// Initramfs returns what a host needs to fetch its root file system from a URL, which may be empty.
	Initramfs func(rootfsURL string) ([]iso.InitrdFile, error)

	// full is set by Compact, and then holds Config.
	full *iso.Image
}

// Compact returns the set with only the compressed form of its config, for a server that keeps a thousand. Take its Sum first.
func (s Set) Compact() Set {
	if full, err := s.Full(); err == nil {
		s.full, s.Config = full, nil
	}
	return s
}

func (s Set) config() ([]byte, error) {
	if s.full != nil {
		return s.full.Ignition()
	}
	return s.Config, nil
}

// File is a medium or a part of one.
type File struct {
	Name     string
	Content  *io.SectionReader
	IsSecret bool
}

// Sum changes with anything that the hosts would boot.
func (s Set) Sum() string {
	inputs := fmt.Appendf(nil, "%s %d %q %s", s.Base.VolumeID(), s.Base.Size(), s.KernelArgs, s.Config)
	return fmt.Sprintf("%.16x", sha256.Sum256(inputs))
}

// Full returns the ISO that needs nothing else.
func (s Set) Full() (*iso.Image, error) {
	if s.full != nil {
		return s.full, nil
	}
	return s.embed(s.Base)
}

// HasMinimal reports whether the base has the recipe for a minimal ISO.
func (s Set) HasMinimal() bool {
	_, err := s.Base.File("coreos/miniso.dat")
	return err == nil
}

// Minimal returns the ISO whose hosts fetch Rootfs from a URL.
func (s Set) Minimal(rootfsURL string) (*iso.Image, error) {
	image, err := s.Base.Minimal(rootfsURL)
	if err != nil {
		return nil, hint.Errorf("cannot make a minimal ISO from the base ISO: %w", err).
			WithHint("use an unchanged RHCOS live ISO, or boot the full one")
	}
	files, err := s.Initramfs(rootfsURL)
	if err != nil {
		return nil, err
	}
	return s.embed(image, files...)
}

func (s Set) embed(image *iso.Image, files ...iso.InitrdFile) (*iso.Image, error) {
	image, err := image.WithKernelArgs(s.KernelArgs...)
	if err != nil {
		return nil, err
	}
	config, err := s.config()
	if err != nil {
		return nil, err
	}
	return image.WithIgnition(config, files...)
}

// RootfsName is the file name of the root file system.
func (s Set) RootfsName() string { return s.Name + "-rootfs.img" }

// Rootfs returns the root file system, which holds nothing of the cluster.
func (s Set) Rootfs() (File, error) {
	content, err := s.Base.File(RootfsPath)
	return File{Name: s.RootfsName(), Content: content}, err
}

// Whole returns the result of Full or Minimal as the content of a file.
func Whole(image *iso.Image, err error) (*io.SectionReader, error) {
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(image, 0, image.Size()), nil
}

// Copy writes a part of the content, and lets the kernel copy what comes from the base.
func Copy(w io.Writer, content *io.SectionReader, offset, length int64) (int64, error) {
	length = min(length, content.Size()-offset)
	if outer, start, _ := content.Outer(); outer != nil {
		if image, ok := outer.(*iso.Image); ok {
			return image.WriteRange(w, start+offset, length)
		}
	}
	return io.Copy(w, io.NewSectionReader(content, offset, length))
}
