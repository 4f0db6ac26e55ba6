package main

// The rules for all output:
//
//   - Results go to stdout, as text or with --output json. Then stdout is one document, also after an error.
//   - Progress, warnings and errors go to stderr, one per line; only a terminal gets them wrapped.
//   - A problem in a file starts with its position.
//   - Bars and redrawn tables appear only on a terminal.
//   - An error says what is wrong, then after a semicolon what to do.
//   - Secrets are masked in all text. Only reveal prints one.
//   - A message names an option as its flag. The paths and credentials of a result are printed as they are.

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/bareboot/bareboot/internal/store/logfile"
	"github.com/bareboot/bareboot/internal/store/redact"
	"github.com/bareboot/bareboot/internal/util/bytesize"
	"github.com/bareboot/bareboot/pkg/config"
)

type output struct {
	stdout, stderr io.Writer
	level, format  choice
	width          func() int
	// masker is made on first use, when the flags have named the directory.
	masker func() func(string) string

	// file is nil unless the command keeps a log. imageURL is the user's own, which that must not have.
	file     *logfile.Log
	imageURL string
	// document is the result as JSON.
	document  []byte
	isFlushed bool
	// forward, if set, takes the masked lines of the log in place of stderr.
	forward func(slog.Level, string)

	mutex    sync.Mutex
	bars     *mpb.Progress
	bar      *mpb.Bar
	barTotal int64
	// footer is the live table, as it is on the screen.
	footer []string
}

func newOutput(knownSecrets func() []string) *output {
	return &output{
		stdout: os.Stdout,
		stderr: os.Stderr,
		width:  screenWidth,
		level:  choice{"info", []string{"debug", "info", "warn", "error"}},
		format: choice{"text", []string{"text", "json"}},
		masker: sync.OnceValue(func() func(string) string { return redact.Masker(redact.WithoutWords(knownSecrets())) }),
	}
}

// choice is a flag with a fixed set of values.
type choice struct {
	value   string
	allowed []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return "string" }

func (c *choice) Set(value string) error {
	value = strings.ToLower(value)
	if value == "warning" {
		value = "warn"
	}
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("use one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}

func (o *output) isJSON() bool { return o.format.value == "json" }

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// printable keeps text from a file or a server from controlling the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return '?'
		}
		return r
	}, text)
}

func (o *output) mask(text string) string { return o.masker()(text) }

// message masks first, so that a secret which contains an option's name is still found.
func (o *output) message(text string) string { return withFlagNames(o.mask(text)) }

func (o *output) clean(text string) string { return printable(o.message(text)) }

func unmasked(text string) string { return text }

// result prints a value as JSON, or else its lines of text.
func (o *output) result(value any, lines ...string) error {
	if isTerminal(os.Stdout) && len(lines) > 0 {
		lines = hang(o.clean(strings.Join(lines, "\n")), widthOf(os.Stdout))
	}
	return o.print(o.message, value, lines)
}

// locations is result for paths and URLs, which may look like the names of options.
func (o *output) locations(value any, lines ...string) error { return o.print(o.mask, value, lines) }

// reveal is result for the credentials that the user asked for.
func (o *output) reveal(value any, lines ...string) error { return o.print(unmasked, value, lines) }

func (o *output) print(mask func(string) string, value any, lines []string) error {
	o.endLive()
	if o.isJSON() {
		return o.holdJSON(value, mask)
	}
	for _, line := range lines {
		if _, err := fmt.Fprintln(o.stdout, printable(mask(line))); err != nil {
			return err
		}
	}
	return nil
}

func (o *output) shows(level slog.Level) bool {
	var minimum slog.Level
	return minimum.UnmarshalText([]byte(o.level.value)) == nil && level >= minimum
}

func (o *output) log(level slog.Level, line string) {
	o.record(line)
	if !o.shows(level) {
		return
	}
	if o.forward != nil {
		o.forward(level, o.mask(line))
		return
	}
	line = o.clean(line)
	if level >= slog.LevelInfo && isTerminal(os.Stderr) {
		line = strings.Join(hang(line, widthOf(os.Stderr)), "\n")
	}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	stderr := o.stderr
	if o.bars != nil {
		stderr = o.bars
	}
	o.eraseFooter()
	fmt.Fprintln(stderr, line)
	o.drawFooter()
}

func (o *output) infof(format string, args ...any) {
	o.log(slog.LevelInfo, fmt.Sprintf(format, args...))
}

// announce sets the outcome of a long command apart from its progress.
func (o *output) announce(outcome string) {
	o.log(slog.LevelInfo, "\n"+outcome+"\n"+strings.Repeat("=", len(outcome)))
}

func (o *output) warnf(format string, args ...any) {
	o.log(slog.LevelWarn, "warning: "+fmt.Sprintf(format, args...))
}

func (o *output) diagnostic(d config.Diagnostic) { o.log(slog.LevelWarn, d.String()) }

func (o *output) download(done, total int64) {
	if !isTerminal(os.Stderr) || !o.shows(slog.LevelInfo) {
		return
	}
	o.mutex.Lock()
	if o.bars != nil && total != o.barTotal { // the last transfer has stopped short
		o.mutex.Unlock()
		o.endLive()
		o.mutex.Lock()
	}
	if o.bars == nil {
		o.barTotal = total
		o.bars = mpb.New(mpb.WithOutput(o.stderr), mpb.WithWidth(40))
		counters := decor.CountersKibiByte("% .0f / % .0f ")
		o.bar = o.bars.AddBar(total, mpb.AppendDecorators(counters, decor.AverageETA(decor.ET_STYLE_GO)))
	}
	o.bar.SetCurrent(done)
	o.mutex.Unlock()
	if done == total {
		o.endLive()
	}
}

// transfer returns download for the commands that do little else. Without a terminal it logs each tenth.
func (o *output) transfer() func(done, total int64) {
	if isTerminal(os.Stderr) {
		return o.download
	}
	const worthALine = 16 << 20
	var last int64
	return func(done, total int64) {
		if tenth := done * 10 / total; tenth != last && tenth > 0 && total >= worthALine {
			last = tenth
			o.infof("%d%% of %s", tenth*10, bytesize.Format(total))
		}
	}
}

// endLive leaves the bar and the live table as they are, and stops redrawing them.
func (o *output) endLive() {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.footer = nil
	if o.bars != nil {
		o.bar.Abort(false)
		o.bars.Wait()
		o.bars = nil
	}
}
