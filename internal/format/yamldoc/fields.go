package yamldoc

import (
	"reflect"
	"strings"
	"sync"
)

// fields are the keys of a struct.
type fields struct {
	names []string
	// byKey has each field under its lower-case name. Name is the json name.
	byKey map[string]reflect.StructField
}

var fieldsByType sync.Map

func fieldsOf(t reflect.Type) fields {
	if cached, ok := fieldsByType.Load(t); ok {
		return cached.(fields)
	}
	result := fields{byKey: map[string]reflect.StructField{}}
	for _, field := range reflect.VisibleFields(t) {
		field.Name, _, _ = strings.Cut(field.Tag.Get("json"), ",")
		if field.Name == "" || field.Name == "-" {
			continue
		}
		result.names = append(result.names, field.Name)
		result.byKey[strings.ToLower(field.Name)] = field
	}
	fieldsByType.Store(t, result)
	return result
}

// spell returns a known key as its tag spells it, and any other unchanged.
func (f fields) spell(key string) string {
	if field, ok := f.byKey[strings.ToLower(key)]; ok {
		return field.Name
	}
	return key
}
