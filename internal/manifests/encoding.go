package manifests

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"strings"

	"sigs.k8s.io/yaml"
)

// Manifest is a pointer to any of the manifest types.
type Manifest interface{ object() *Object }

func (o *Object) object() *Object { return o }

// decoded remembers where a manifest came from.
type decoded struct {
	document map[string]any // all that the user wrote
	known    map[string]any // what our type made of it
}

// Decode reads one YAML document into a manifest. When the manifest is written
// again, it is that document with the changes made since, so fields that the
// type lacks survive.
func Decode(data []byte, into Manifest) error {
	if err := yaml.Unmarshal(data, into); err != nil {
		return err
	}
	var origin decoded
	if err := yaml.Unmarshal(data, &origin.document, exactNumbers); err != nil {
		return err
	}
	var err error
	origin.known, err = fields(into)
	into.object().decoded = &origin
	return err
}

// encodeAll writes YAML documents with sorted keys. The first has no separator
// in front, because older clients read only up to one.
func encodeAll(manifests []Manifest) ([]byte, error) {
	var documents [][]byte
	for _, manifest := range manifests {
		current, err := fields(manifest)
		if err != nil {
			return nil, err
		}
		if origin := manifest.object().decoded; origin != nil {
			current = withChanges(origin.document, origin.known, current)
		}
		document, err := yaml.Marshal(current)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	return bytes.Join(documents, []byte("---\n")), nil
}

func fields(manifest Manifest) (map[string]any, error) {
	data, err := json.Marshal(manifest)
	if err != nil {
		return nil, err
	}
	var result map[string]any
	err = exactNumbers(json.NewDecoder(bytes.NewReader(data))).Decode(&result)
	return result, err
}

func exactNumbers(decoder *json.Decoder) *json.Decoder {
	decoder.UseNumber()
	return decoder
}

// withChanges returns document with the differences from before to after.
func withChanges(document, before, after map[string]any) map[string]any {
	result := map[string]any{}
	maps.Copy(result, document)
	for key := range before {
		if _, kept := after[key]; !kept {
			take(result, key)
		}
	}
	for key, value := range after {
		if reflect.DeepEqual(before[key], value) {
			continue
		}
		written, _ := take(result, key).(map[string]any)
		if nested, ok := value.(map[string]any); ok {
			was, _ := before[key].(map[string]any)
			value = withChanges(written, was, nested)
		}
		result[key] = value
	}
	return result
}

// take removes and returns a field, in whichever case the user wrote its key.
func take(document map[string]any, key string) any {
	value, exact := document[key]
	if !exact {
		for written := range document {
			if strings.EqualFold(written, key) {
				key, value = written, document[written]
			}
		}
	}
	delete(document, key)
	return value
}
