package main

import (
	"cmp"
	"encoding"
	"reflect"
	"strings"
	"testing"

	"github.com/bareboot/bareboot/internal/format/revision"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/config"
)

// TestStoredKeysOnlyGrow holds the keys that no fixture happens to have, such as those of a rare failure.
func TestStoredKeysOnlyGrow(t *testing.T) {
	t.Parallel()
	f := &facts{lines: map[string]bool{}}
	for file, stored := range map[string]any{
		assetdir.StateFile:    assetdir.State{},
		assetdir.OriginFile:   assetdir.Origin{},
		assetdir.RegistryFile: assetdir.Registry{},
		assetdir.RevisionFile: revision.Revision{},
		config.SettingsFile:   config.Settings{},
		config.BMCFile:        config.BMCConfig{},
	} {
		f.addType(file+": ", reflect.TypeOf(stored))
	}
	f.holdReleases(t, "testdata/stored-keys")
}

func (f *facts) addType(path string, of reflect.Type) {
	switch kind := of.Kind(); {
	case of.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		f.add("%s string", path)
	case kind == reflect.Pointer:
		f.addType(path, of.Elem())
	case kind == reflect.Slice:
		f.addType(path+"[]", of.Elem())
	case kind == reflect.Map:
		f.addType(path+".*", of.Elem())
	case kind == reflect.Struct:
		for field := range of.Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if field.Anonymous && key == "" {
				f.addType(path, field.Type)
			} else if field.IsExported() && key != "-" {
				f.addType(path+"."+cmp.Or(key, field.Name), field.Type)
			}
		}
	case kind == reflect.String || kind == reflect.Bool:
		f.add("%s %s", path, kind)
	default:
		f.add("%s number", path)
	}
}
