//go:build linux

// Command demo installs the single-node example in the lab from a bundle, and shows each step.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/bareboot/bareboot/hack/lab"
)

var isVerbose = flag.Bool("verbose", false, "also show what the lab and the guest's units log")

func main() {
	var options lab.Options
	flag.StringVar(&options.BaseISO, "base-iso", "", "a live ISO in place of the fake OS")
	flag.StringVar(&options.Images, "images", "", "a directory of <tag>.tar in place of the fake images")
	flag.StringVar(&options.Version, "version", "", "the version of the lab's release (default 4.20.0)")
	flag.StringVar(&options.Release, "release", "",
		"a real release; the guest then reaches HTTPS sites through this machine")
	flag.StringVar(&options.PullSecret, "pull-secret", "", "the pull secret's file, for --release")
	flag.IntVar(&options.MemoryMiB, "memory", 0, "the guest's memory in MiB")
	flag.IntVar(&options.CPUs, "cpus", 0, "the guest's number of CPUs")
	flag.Parse()
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	run := isolate
	if lab.IsIsolated() {
		run = install
	}
	err := run(ctx, options)
	if err == nil || ctx.Err() != nil {
		return
	}
	if exit, ok := err.(*exec.ExitError); ok && exit.ExitCode() > 0 { //nolint:errorlint // a wrapped one has more to say
		os.Exit(exit.ExitCode()) // that command has said why
	}
	log.Fatal(err)
}

func isolate(ctx context.Context, options lab.Options) error {
	if (options.Release == "") != (options.PullSecret == "") {
		return errors.New("--release and --pull-secret must be used together")
	}
	describe(options)
	dir, err := os.MkdirTemp("/var/tmp", "bareboot-demo-")
	if err != nil {
		return err
	}
	defer log.Print("\nThe lab is stopped, and its files are removed.")
	defer os.RemoveAll(dir)
	if options.Release != "" {
		if err := lab.OpenUplink(dir); err != nil {
			return err
		}
	}
	command, err := lab.Isolate(ctx, os.Args[1:]...)
	if err != nil {
		return err
	}
	command.Env = append(command.Env, "LAB_DIR="+dir)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	return command.Run()
}

func describe(options lab.Options) {
	log.Print("Real: bareboot, its image, firmware, Ignition, systemd, NetworkManager, podman.")
	log.Print("Fake: the BMC, which drives QEMU.")
	if options.Release != "" {
		return
	}
	if options.BaseISO == "" {
		log.Print("Fake: the OS is Debian, laid out like RHCOS.")
	}
	if options.Images == "" {
		log.Print("Fake: the release's programs and the cluster. Nothing is really installed.")
	}
}

func install(ctx context.Context, options lab.Options) error {
	lab.Patience = 24 * time.Hour // a busy machine is no failure, and whoever watches can interrupt
	l, err := lab.Start(ctx, os.Getenv("LAB_DIR"), options)
	if err != nil {
		return err
	}
	if err := l.UseExample("single-node"); err != nil {
		return err
	}
	if options.Release == "" {
		if err := goAirGapped(l); err != nil {
			return err
		}
	}
	guest, _, err := l.AddWithBMC(lab.Machine{Number: 1, UEFI: true})
	if err != nil {
		return err
	}
	log.Printf("The guest's logs are in %s/guest-1.", l.Dir)
	log.Print("Under emulation, the install takes a few minutes.\n\n")
	command := l.Command("agent", "create", "cluster", "--yes")
	// bareboot redraws a table on a terminal, which lines from another process would garble.
	if *isVerbose {
		command.Stderr = io.MultiWriter(os.Stderr) // a pipe
		go showJournal(guest)
	} else {
		log.SetOutput(io.Discard)
		defer log.SetOutput(os.Stderr)
	}
	var clusterEnded <-chan error
	if options.Release == "" && options.Images == "" {
		clusterEnded = l.BecomeCluster(guest)
	}
	return runBeside(command, clusterEnded)
}

func goAirGapped(l *lab.Lab) error {
	log.Print("\nOnline: the release goes into a bundle.")
	command, err := l.BundleCommand()
	if err != nil {
		return err
	}
	if err := command.Run(); err != nil {
		return err
	}
	log.Print("\nOn site: the source is switched off, and bareboot is the only registry, DNS and NTP server.")
	return l.CutOff()
}

// runBeside stops bareboot if the fake cluster fails, since it would wait for that forever.
func runBeside(command *exec.Cmd, clusterEnded <-chan error) error {
	if err := command.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- command.Wait() }()
	select {
	case err := <-ended:
		return err
	case err := <-clusterEnded:
		if err == nil {
			return <-ended
		}
		_ = command.Process.Signal(syscall.SIGTERM)
		<-ended
		return fmt.Errorf("the fake cluster failed: %w", err)
	}
}

var unitLine = regexp.MustCompile(`bareboot-[a-z]+\[\d+\]: (.*)`)

// showJournal prints what bareboot's units log on the guest.
func showJournal(guest *lab.Guest) {
	for shown := 0; ; time.Sleep(time.Second) {
		journal := guest.Journal()
		journal = journal[:strings.LastIndex(journal, "\n")+1]
		for _, match := range unitLine.FindAllStringSubmatch(journal[min(shown, len(journal)):], -1) {
			if !strings.Contains(match[1], " level=info ") { // skip the real service's routine messages
				log.Print("host: ", match[1])
			}
		}
		shown = len(journal)
	}
}
