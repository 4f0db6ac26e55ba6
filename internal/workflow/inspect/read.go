package inspect

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"

	"github.com/coreos/ignition/v2/config/v3_2/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/bareboot/bareboot/internal/format/cpiogz"
	"github.com/bareboot/bareboot/internal/media"
	"github.com/bareboot/bareboot/internal/media/configimage"
	"github.com/bareboot/bareboot/iso"
)

// read sets the fields that describe the medium, and returns the files of bareboot's config in it.
func (image *Image) read(file *os.File) (hostFiles, error) {
	files, err := image.readMedium(file)
	if err != nil {
		return nil, err
	}
	if files[settingsFile] == nil && files["/etc/bareboot/release"] == nil {
		return nil, errors.New("it contains no bareboot config")
	}
	return files, nil
}

func (image *Image) readMedium(file *os.File) (hostFiles, error) {
	archive, isConfigImage, err := configimage.ReadArchive(file.Name())
	if err != nil {
		return nil, err
	}
	if isConfigImage {
		image.Medium = "config image"
		return cpiogz.Unpack(bytes.NewReader(archive), iso.MaxIgnitionSize)
	}
	config, err := image.readIgnition(file)
	if err != nil {
		return nil, err
	}
	return filesOfIgnition(config)
}

// readIgnition returns the Ignition config of a live ISO or a PXE initrd, or the file itself if it is JSON.
func (image *Image) readIgnition(file *os.File) ([]byte, error) {
	live, isoErr := iso.Open(file.Name())
	if isoErr == nil {
		defer live.Close()
		image.describeISO(live)
		return live.Ignition()
	}
	tail, err := readTail(file)
	if err != nil {
		return nil, err
	}
	if json.Valid(tail) {
		image.Medium = "Ignition config"
		return tail, nil
	}
	start := bytes.LastIndex(tail, []byte(cpiogz.Header))
	if start < 0 || errors.Is(isoErr, iso.ErrTruncated) {
		return nil, isoErr
	}
	image.Medium = "PXE initrd"
	members, err := cpiogz.Unpack(bytes.NewReader(tail[start:]), iso.MaxIgnitionSize)
	return members["config.ign"], err
}

func (image *Image) describeISO(live *iso.Image) {
	image.Medium = "full ISO"
	if _, err := live.File(media.RootfsPath); err != nil {
		image.Medium = "minimal ISO"
	}
	image.OS = live.VolumeID()
	image.KernelArgs, _ = live.KernelArgs() // older images do not list theirs
}

// readTail returns enough of a file's end to hold a whole config, or the archive that ends an initrd.
func readTail(file *os.File) ([]byte, error) {
	const tailSize = 32 << 20
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.NewSectionReader(file, max(size-tailSize, 0), tailSize))
}

// filesOfIgnition returns the files whose content is in the config itself.
func filesOfIgnition(config []byte) (hostFiles, error) {
	var parsed types.Config
	if json.Unmarshal(config, &parsed) != nil {
		return nil, errors.New("it contains no Ignition config")
	}
	files := hostFiles{}
	for _, file := range parsed.Storage.Files {
		if file.Contents.Source == nil {
			continue
		}
		if decoded, err := dataurl.DecodeString(*file.Contents.Source); err == nil {
			files[file.Path] = decoded.Data
		}
	}
	return files, nil
}
