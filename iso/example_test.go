package iso_test

import (
	"log"
	"os"

	"github.com/bareboot/bareboot/iso"
)

func Example() {
	base, err := iso.Open("rhcos-live.x86_64.iso")
	if err != nil {
		log.Fatal(err)
	}
	defer base.Close()
	image, err := base.WithKernelArgs("console=ttyS0")
	if err == nil {
		image, err = image.WithIgnition([]byte(`{"ignition": {"version": "3.2.0"}}`))
	}
	if err == nil {
		_, err = image.WriteTo(os.Stdout)
	}
	if err != nil {
		log.Print(err)
	}
}
