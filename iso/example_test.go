package iso_test

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/bareboot/bareboot/internal/testutil/isotest"
	"github.com/bareboot/bareboot/iso"
)

// liveISO returns a small fake of an RHCOS live ISO.
func liveISO() []byte {
	dir := must(os.MkdirTemp("", "iso"))
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "live.iso")
	if err := isotest.Write(path, isotest.Options{VolumeID: "rhcos"}); err != nil {
		panic(err)
	}
	return must(os.ReadFile(path))
}

func Example() {
	data := liveISO()
	base, err := iso.New(bytes.NewReader(data), int64(len(data))) // or iso.Open(path)
	if err != nil {
		log.Fatal(err)
	}
	image, err := base.WithKernelArgs("console=ttyS0")
	if err != nil {
		log.Fatal(err)
	}
	image, err = image.WithIgnition([]byte(`{"ignition": {"version": "3.2.0"}}`))
	if err != nil {
		log.Fatal(err)
	}
	var output bytes.Buffer
	if _, err := image.WriteTo(&output); err != nil {
		log.Fatal(err)
	}
	fmt.Println(image.Architecture(), output.Len() == len(data))
	fmt.Println(image.KernelArgs())
	// Output:
	// x86_64 true
	// [coreos.liveiso=rhcos ignition.firstboot ignition.platform.id=metal console=ttyS0] <nil>
}
