package media

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/util/hint"
)

// PXE returns the files for booting from the network. With the URLs of the directory
// that will serve them and of the root file system, it adds an iPXE script.
func (s Set) PXE(baseURL, rootfsURL string) ([]File, error) {
	early, err := s.Initramfs(rootfsURL)
	if err != nil {
		return nil, err
	}
	arguments := s.PXEArgs()
	if rootfsURL != "" {
		arguments = slices.Insert(arguments, 0, "coreos.live.rootfs_url="+rootfsURL)
	}
	config, err := s.config()
	if err != nil {
		return nil, err
	}
	initrd, initrdErr := s.Base.Initrd(config, early...)
	kernel, kernelErr := s.kernel()
	rootfs, rootfsErr := s.Rootfs()
	if err := errors.Join(initrdErr, kernelErr, rootfsErr); err != nil {
		return nil, hint.Errorf("cannot make PXE files from the base ISO: %w", err).WithHint("use a complete CoreOS live ISO")
	}
	files := []File{{s.Name + "-initrd.img", initrd, true}, rootfs, {s.Name + "-vmlinuz", kernel, false}}
	if s.Base.Architecture() == "s390x" {
		files = append(files, s.lparFiles(initrd.Size(), arguments)...)
	}
	if baseURL == "" {
		return files, nil
	}
	script := fmt.Sprintf("#!ipxe\ninitrd --name initrd %s-initrd.img\nkernel %[1]s-vmlinuz initrd=initrd %s\nboot\n",
		baseURL+"/"+s.Name, strings.Join(arguments, " "))
	return append(files, File{s.Name + ".ipxe", inMemory([]byte(script)), false}), nil
}

// PXENames returns every name that PXE may return.
func (s Set) PXENames() (names []string) {
	suffixes := []string{"-initrd.img", "-rootfs.img", "-vmlinuz", ".ipxe", "-initrd.addrsize", "-generic.ins", "-generic.prm"}
	for _, suffix := range suffixes {
		names = append(names, s.Name+suffix)
	}
	return names
}

// PXEArgs returns the kernel arguments for the network, except the URL of the root file system.
func (s Set) PXEArgs() []string {
	arguments, err := s.Base.KernelArgs()
	if err != nil {
		// Older images do not list theirs. CoreOS needs these two.
		arguments = []string{"ignition.firstboot", "ignition.platform.id=metal"}
	}
	for _, argument := range s.KernelArgs {
		if !slices.Contains(arguments, argument) {
			arguments = append(arguments, argument)
		}
	}
	return slices.DeleteFunc(arguments, func(argument string) bool { return strings.HasPrefix(argument, "coreos.liveiso=") })
}

func inMemory(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

func (s Set) kernel() (*io.SectionReader, error) {
	kernel, err := s.Base.File("images/pxeboot/vmlinuz")
	if errors.Is(err, fs.ErrNotExist) {
		kernel, err = s.Base.File("images/pxeboot/kernel.img")
	}
	if err != nil || s.Base.Architecture() != "aarch64" {
		return kernel, err
	}
	// iPXE does not unpack an ARM kernel. Newer ones unpack themselves, and are not gzip.
	if _, err := gzip.NewReader(io.NewSectionReader(kernel, 0, kernel.Size())); err != nil {
		return kernel, nil //nolint:nilerr // see above
	}
	return newUnpacked(kernel)
}

// lparFiles returns the files that tell an LPAR how to load the others.
func (s Set) lparFiles(initrdSize int64, arguments []string) []File {
	const initrdAddress = 0x02000000
	index := fmt.Sprintf("%[1]s-vmlinuz 0x00000000\n%[1]s-initrd.img 0x%08[2]x\n"+
		"%[1]s-generic.prm 0x00010480\n%[1]s-initrd.addrsize 0x00010408\n", s.Name, initrdAddress)
	addressAndSize := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, initrdAddress), uint64(initrdSize))
	return []File{
		{s.Name + "-initrd.addrsize", inMemory(addressAndSize), false},
		{s.Name + "-generic.ins", inMemory([]byte(index)), false},
		{s.Name + "-generic.prm", inMemory([]byte(strings.Join(arguments, " ") + "\n")), false},
	}
}
