package iso

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
)

// maxKernelArgs is the kernel's limit on x86_64, and coreos-installer's.
const maxKernelArgs = 2048

// An argument lands in a GRUB script, where these characters would be syntax.
const unsafeCharacters = `\x00-\x20\x7f-\x{10ffff}"'$\\;&|<>{}` + "`"

var plainArgument = regexp.MustCompile("^[^#" + unsafeCharacters + "][^" + unsafeCharacters + "]*$")

type kargsArea struct {
	extent
	end, pad string
}

// CheckKernelArg returns an error if a boot loader would not pass the argument on as it is.
func CheckKernelArg(argument string) error {
	if !plainArgument.MatchString(argument) {
		return fmt.Errorf("%w %q", ErrInvalidKernelArg, argument)
	}
	return nil
}

func (img *Image) kargsAreas() ([]kargsArea, error) {
	var index struct {
		Size  int64
		Files []struct {
			Path, End, Pad string
			Offset         int64
		}
	}
	err := img.readJSON("coreos/kargs.json", &index)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(index.Files) == 0 {
		return nil, ErrNoKernelArgsArea
	} else if err != nil {
		return nil, err
	}
	var areas []kargsArea
	for _, listed := range index.Files {
		file, err := img.find(listed.Path)
		if err != nil {
			return nil, fmt.Errorf("coreos/kargs.json: %w", err)
		}
		area := kargsArea{extent{file.offset + listed.Offset, index.Size}, cmp.Or(listed.End, "\n"), cmp.Or(listed.Pad, "#")}
		if index.Size > maxKernelArgs || !area.within(file.extent) || len(area.end) != 1 || len(area.pad) != 1 {
			return nil, fmt.Errorf("coreos/kargs.json describes an impossible area in %s", listed.Path)
		}
		areas = append(areas, area)
	}
	return areas, nil
}

// KernelArgs returns the arguments that the image boots with.
func (img *Image) KernelArgs() ([]string, error) {
	areas, err := img.kargsAreas()
	if err != nil {
		return nil, err
	}
	content, err := img.read(areas[0].extent)
	text, _, _ := strings.Cut(string(content), areas[0].end)
	return strings.Fields(text), err
}

// WithKernelArgs returns the image with arguments added after its own, except
// those that it has already.
func (img *Image) WithKernelArgs(arguments ...string) (*Image, error) {
	if len(arguments) == 0 {
		return img, nil
	}
	all, err := img.KernelArgs()
	if err != nil {
		return nil, err
	}
	for _, argument := range arguments {
		if err := CheckKernelArg(argument); err != nil {
			return nil, err
		}
		if !slices.Contains(all, argument) {
			all = append(all, argument)
		}
	}
	return img.withOnlyKernelArgs(all)
}

func (img *Image) withOnlyKernelArgs(all []string) (*Image, error) {
	text := strings.Join(all, " ")
	areas, err := img.kargsAreas()
	if err != nil {
		return nil, err
	}
	var patches []patch
	for _, area := range areas {
		free := int(area.length) - len(text) - len(area.end)
		if free < 0 {
			return nil, fmt.Errorf("the kernel arguments are %w: they take %d bytes, and this ISO has room for %d",
				ErrTooLarge, len(text), area.length-1)
		}
		patches = append(patches, patch{area.offset, []byte(text + area.end + strings.Repeat(area.pad, free))})
	}
	return img.with(patches...), nil
}
