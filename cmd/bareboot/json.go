package main

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/store/redact"
	"github.com/bareboot/bareboot/pkg/config"
)

// failure is the "error" of a JSON document.
type failure struct {
	Message     string             `json:"message"`
	Hint        string             `json:"hint,omitempty"`
	ExitCode    int                `json:"exitCode"`
	Diagnostics config.Diagnostics `json:"diagnostics,omitempty"`
}

func encodeJSON(value any, mask func(string) string) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return redact.InJSON(text.Bytes(), mask), err
}

// holdJSON keeps a result until the command ends, when its error is known too.
func (o *output) holdJSON(value any, mask func(string) string) (err error) {
	o.document, err = encodeJSON(value, mask)
	return err
}

// flushJSON prints the document, if there is one. Nothing follows it on stdout.
func (o *output) flushJSON() error {
	if len(o.document) == 0 || o.isFlushed {
		return nil
	}
	o.isFlushed = true
	_, err := o.stdout.Write(o.document)
	return err
}

// addFailure puts an error beside the keys of the result, or alone if there is none.
func (o *output) addFailure(failed failure) {
	keys := map[string]json.RawMessage{}
	if len(o.document) > 0 && json.Unmarshal(o.document, &keys) != nil {
		return
	}
	keys["error"], _ = encodeJSON(failed, o.message) // it holds only strings and numbers
	_ = o.holdJSON(keys, unmasked)
}

// shortOutput matches -o, also after other switches and with its value attached.
var shortOutput = regexp.MustCompile(`^-([pry]*)o=?(.*)$`)

// spellOutFormat turns `-o json` into `--output json`. On `node-image create`, -o is otherwise the ISO's name, as in oc.
func spellOutFormat(args []string) []string {
	spelt := []string{}
	for i := 0; i < len(args); i++ {
		if args[i] == "--" {
			return append(spelt, args[i:]...)
		}
		match := shortOutput.FindStringSubmatch(args[i])
		if match == nil {
			spelt = append(spelt, args[i])
			continue
		}
		switches, value, last := match[1], match[2], i
		if value == "" && i+1 < len(args) {
			value, last = args[i+1], i+1
		}
		if !slices.Contains([]string{"json", "text", "yaml"}, strings.ToLower(value)) {
			spelt = append(spelt, args[i])
			continue
		}
		if switches != "" {
			spelt = append(spelt, "-"+switches)
		}
		spelt, i = append(spelt, "--output="+value), last
	}
	return spelt
}

// findFormat sets the format from a command line whose parsing may have stopped before that flag.
func (o *output) findFormat(args []string) {
	for i, arg := range args {
		if arg == "--" {
			return
		}
		if value, ok := strings.CutPrefix(arg, "--output="); ok {
			_ = o.format.Set(value)
		} else if arg == "--output" && i+1 < len(args) {
			_ = o.format.Set(args[i+1])
		}
	}
}
