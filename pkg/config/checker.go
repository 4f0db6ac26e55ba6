package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/util/suggest"
	"github.com/bareboot/bareboot/pkg/version"
)

// field is a path in a file, or in one of its documents.
type field struct{ file, path string }

func inInstall(path string) field { return field{InstallConfigFile, path} }
func inAgent(path string) field   { return field{AgentConfigFile, path} }

func (f field) key(name string) field {
	return field{f.file, strings.Trim(f.path+"."+name, ".")}
}

func (f field) index(i int) field { return field{f.file, fmt.Sprintf("%s[%d]", f.path, i)} }

// asWritten follows a field back to the deprecated or other form that it came from.
func (c *Config) asWritten(at field) field {
	for parent := at.path; ; parent = parent[:max(strings.LastIndexAny(parent, ".["), 0)] {
		if written, ok := c.written[field{at.file, parent}]; ok {
			if parent == "" {
				return written.key(at.path)
			}
			return field{written.file, strings.TrimPrefix(written.path+at.path[len(parent):], ".")}
		}
		if parent == "" {
			return at
		}
	}
}

// checker collects the diagnostics of a Config.
type checker struct {
	*Config
	release version.Version
	found   Diagnostics
}

func (c *checker) add(d Diagnostic, at field) {
	d.Position, d.Field = c.Position(at.file, at.path), c.asWritten(at).path
	c.found = append(c.found, d)
}

// fail reports what stops a build.
func (c *checker) fail(check string, at field, message, remedy string) {
	c.add(Diagnostic{Severity: SeverityError, Check: check, Message: message, Remedy: remedy}, at)
}

// willFail reports what openshift-install accepts, but makes the install fail.
func (c *checker) willFail(check string, at field, message, remedy string) {
	c.add(Diagnostic{Severity: SeverityWarning, Check: check, Message: message + ", so the install will fail",
		Remedy: remedy, WillFail: true}, at)
}

// mayFail reports what depends on facts of the site that the files do not show.
func (c *checker) mayFail(check string, at field, message, remedy string) {
	c.advise(check, at, message+", so the install may fail", remedy)
}

// advise reports what does not stop an install.
func (c *checker) advise(check string, at field, message, remedy string) {
	c.add(Diagnostic{Severity: SeverityWarning, Check: check, Message: message, Remedy: remedy}, at)
}

// dropRepeats is for a check that meets one field many times.
func (c *checker) dropRepeats() {
	seen := map[Diagnostic]bool{}
	c.found = slices.DeleteFunc(c.found, func(d Diagnostic) bool {
		isRepeat := seen[d]
		seen[d] = true
		return isRepeat
	})
}

func (c *checker) has(at field) bool { return c.Has(at.file, at.path) }

// required reports an empty value, and returns whether there is one.
func (c *checker) required(at field, value string) bool {
	if value == "" {
		c.fail(idRequired, at, "a value is required", "add it")
	}
	return value != ""
}

// oneOf reports a value that is neither empty nor a choice.
func (c *checker) oneOf(at field, value string, choices ...string) bool {
	ok := value == "" || slices.Contains(choices, value)
	if !ok {
		c.fail(idValue, at, fmt.Sprintf("%q is not allowed", value), suggest.Remedy(value, choices))
	}
	return ok
}

// noEffect names each of the keys that the user wrote.
func (c *checker) noEffect(parent field, keys ...string) {
	for _, key := range keys {
		if at := parent.key(key); c.has(at) {
			c.advise(idNoEffect, at, "this has no effect on an agent-based install", "you can remove it")
		}
	}
}

// needs reports a setting that the chosen release lacks.
func (c *checker) needs(supported bool, at field, what, since string) {
	if !supported {
		c.fail(idRelease, at, fmt.Sprintf("release %s does not support %s", c.release, what), "use "+since+" or later, or remove it")
	}
}
