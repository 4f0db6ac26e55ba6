package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// interrupts ends a command on a signal. While hosts read their image from this process, Ctrl-C must come twice.
type interrupts struct {
	out     *output
	readers atomic.Pointer[func() []string]
}

func (i *interrupts) protect(hosts []string) { i.protectWith(func() []string { return hosts }) }

// protectWith asks for the hosts only when a signal comes.
func (i *interrupts) protectWith(readers func() []string) { i.readers.Store(&readers) }

func (i *interrupts) context() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	// A lost terminal must not leave BMC sessions open, unless the command runs under nohup.
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	// Ctrl-C also ends the `tee` that reads our output.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		defer cancel()
		// One more signal then ends the program at once.
		defer signal.Reset(os.Interrupt, syscall.SIGTERM)
		i.await(signals, isTerminal(os.Stdin))
	}()
	return ctx
}

// await returns on the first signal that is to end the command.
func (i *interrupts) await(signals <-chan os.Signal, isInteractive bool) {
	var warned time.Time
	for received := range signals {
		var readers []string
		if current := i.readers.Load(); current != nil {
			readers = (*current)()
		}
		if received != os.Interrupt || len(readers) == 0 || !isInteractive || time.Since(warned) < time.Minute {
			return
		}
		warned = time.Now()
		i.out.log(slog.LevelError, "\nwarning: "+strings.Join(readers, ", ")+
			" still read the image from here, and fail without it; press Ctrl-C again to stop anyway")
	}
}
