package config

import (
	"path"
	"path/filepath"
	"reflect"
	"strings"
)

// readSharedSettings takes from the file that bareboot.yaml extends each top-level key that bareboot.yaml lacks.
func (c *loader) readSharedSettings() {
	file, at := c.Settings.Extends, inSettings("extends")
	if file == "" || !c.exists(at, file) {
		return
	}
	var shared Settings
	if path.Clean(file) == SettingsFile {
		c.fail(idValue, at, "this file extends itself", "name the shared file, as in ../"+SettingsFile)
		return
	}
	if !c.read(file, &shared, SeverityError) {
		return
	}
	if shared.Extends != "" {
		c.fail(idValue, field{file, "extends"}, "a shared file cannot extend another", "move that file's keys into this one")
	}
	shared.rebasePaths(path.Dir(filepath.ToSlash(file)))

	own, inherited := reflect.ValueOf(&c.Settings).Elem(), reflect.ValueOf(shared)
	for _, each := range reflect.VisibleFields(own.Type()) {
		key, _, _ := strings.Cut(each.Tag.Get("json"), ",")
		if !c.has(inSettings(key)) && c.has(field{file, key}) {
			own.FieldByIndex(each.Index).Set(inherited.FieldByIndex(each.Index))
			c.written[inSettings(key)] = field{file, key}
		}
	}
}

// rebasePaths makes the paths of a file in another directory start from the asset directory.
func (s *Settings) rebasePaths(directory string) {
	for _, each := range []*string{&s.BaseISO, &s.Ignition, &s.PullSecretFile, &s.Bundle} {
		if *each != "" && !filepath.IsAbs(*each) && !strings.Contains(*each, "://") {
			*each = path.Join(directory, filepath.ToSlash(*each))
		}
	}
}
