package nmstate

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/bareboot/bareboot/internal/util/suggest"
)

const nmstatectlRemedy = "install nmstatectl, which bareboot then uses for this host, or remove the setting"

// checkTags applies the enum, range and support tags of everything in value,
// and turns numbered values into their names.
func (s *renderer) checkTags(value any, path string) { s.checkValue(reflect.ValueOf(value), "", path) }

func (s *renderer) checkValue(value reflect.Value, tag reflect.StructTag, path string) {
	if value.IsZero() {
		return
	}
	value = reflect.Indirect(value)
	switch {
	case tag.Get("support") == "no":
		if !slices.Contains([]string{"{}", "[]", "null"}, fmt.Sprintf("%s", value.Interface())) {
			s.report(Unsupported, path, "bareboot cannot render this setting", nmstatectlRemedy)
		}
	case tag.Get("enum") != "":
		s.checkEnum(value, tag, path)
	case tag.Get("range") != "":
		var low, high int64
		_, _ = fmt.Sscan(tag.Get("range"), &low, &high)
		if n := value.Convert(reflect.TypeFor[int64]()).Int(); n < low || n > high {
			s.invalid(path, fmt.Sprintf("%d is out of range", n), fmt.Sprintf("use a number from %d to %d", low, high))
		}
	case value.Kind() == reflect.Struct:
		for field, fieldValue := range value.Fields() {
			s.checkValue(fieldValue, field.Tag, strings.TrimPrefix(path+"."+field.Tag.Get("json"), "."))
		}
	case value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.Struct:
		for i := range value.Len() {
			s.checkValue(value.Index(i), "", fmt.Sprintf("%s[%d]", path, i))
		}
	}
}

func (s *renderer) checkEnum(value reflect.Value, tag reflect.StructTag, path string) {
	choices := strings.Fields(tag.Get("enum"))
	_, numbered := tag.Lookup("numbered")
	if n, err := strconv.Atoi(value.String()); numbered && err == nil && n >= 0 && n < len(choices) {
		value.SetString(choices[n])
	}
	if _, allowsUpper := tag.Lookup("upper"); allowsUpper && slices.Contains(choices, strings.ToLower(value.String())) {
		value.SetString(strings.ToLower(value.String()))
	}
	if !slices.Contains(choices, value.String()) {
		s.invalid(path, fmt.Sprintf("%q is not allowed", value.String()), suggest.Remedy(value.String(), choices))
	}
}

// fill writes the fields of a struct that have an nm tag and a value. An empty
// name in the tag stands for prefix and the field's NMState key.
func (sec section) fill(prefix string, settings any) {
	value := reflect.Indirect(reflect.ValueOf(settings))
	if !value.IsValid() {
		return
	}
	for field, fieldValue := range value.Fields() {
		tag, tagged := field.Tag.Lookup("nm")
		if !tagged || fieldValue.IsZero() {
			continue
		}
		key, asDigit := strings.CutSuffix(tag, ",01")
		if key == "" {
			key = prefix + field.Tag.Get("json")
		}
		fieldValue = reflect.Indirect(fieldValue)
		if asDigit {
			sec.set(key, digit(fieldValue.Bool()))
		} else {
			sec.set(key, fieldValue.Interface())
		}
	}
}

func digit(on bool) int {
	if on {
		return 1
	}
	return 0
}
