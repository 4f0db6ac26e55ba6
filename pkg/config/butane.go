package config

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/format/yamldoc"
)

var butaneVariant = regexp.MustCompile(`(?m)^variant: *["']?(\w+)`)

// isButane goes by the name, and for a YAML file by its keys.
func isButane(file string, text []byte) bool {
	hasOwnExtension := slices.Contains([]string{".bu", ".butane"}, strings.ToLower(path.Ext(file)))
	return hasOwnExtension || isYAML(file) && butaneVariant.Match(text) && !bytes.Contains(append([]byte("\n"), text...), []byte("\nkind:"))
}

// translateButane returns the MachineConfig of a file, or nothing if it says why not.
func (c *loader) translateButane(file string, text []byte) []*yamldoc.Document {
	at := field{file: file}
	translated := strings.TrimSuffix(file, path.Ext(file)) + ".yaml"
	// People keep the source beside what they made of it.
	if _, err := c.files.stat(translated); err == nil && translated != file {
		c.advise(idNoEffect, at, "this is not translated, since "+translated+" is taken for its output",
			"remove that file to have this one translated, or move this one out of "+extraDir+"/")
		return nil
	}
	if variant := butaneVariant.FindSubmatch(text); variant != nil && string(variant[1]) != "openshift" {
		c.advise(idButane, at, "this does not reach the cluster: variant "+string(variant[1])+" gives no MachineConfig",
			"use variant openshift")
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, "butane")
	if dir, isOnDisk := c.files.(osDir); isOnDisk {
		command.Args = append(command.Args, "--files-dir="+dir.path(extraDir))
	}
	var messages bytes.Buffer
	command.Stdin, command.Stderr = bytes.NewReader(text), &messages
	output, err := command.Output()
	// Its messages give places and rules, and quote no content.
	said := strings.Join(strings.Fields(messages.String()), " ")
	said = said[:min(len(said), 500)]
	documents, problem := yamldoc.Parse(output)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		c.advise(idButane, at, "this Butane file does not reach the cluster, because butane is not on PATH",
			"install butane, or put what it makes of this file in "+translated)
	case err != nil || problem != nil:
		c.fail(idButane, at, "butane refuses this: "+cmp.Or(said, "it gives no YAML"),
			"correct the file, or use a butane that knows its version")
	case said != "":
		c.advise(idButane, at, "butane says: "+said, "correct the file")
		fallthrough
	default:
		return documents
	}
	return nil
}
