// Reads the objects in an answer, whatever its media type.

package interop

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
)

const (
	inJSON     = runtime.ContentTypeJSON
	inYAML     = runtime.ContentTypeYAML
	inProtobuf = runtime.ContentTypeProtobuf

	asTable        = ";as=Table;g=meta.k8s.io;v=v1"
	asMetadata     = ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
	asMetadataList = ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
)

// A servedItem is an object or its metadata, a list, a table, a watch event, a Status or an echo.
type servedItem struct {
	echo
	Metadata struct {
		Namespace, Name string
		UID             types.UID
	}
	Spec    struct{ NodeName any }
	Message string
	Details struct{ Name string }
	Items   []servedItem
	Rows    []struct{ Object servedItem }
	Object  *servedItem
}

// items leaves out the last event of a watch, if that was cut short.
func (a accessAnswer) items() ([]servedItem, error) {
	text, err := a.body, error(nil)
	switch {
	case len(text) == 0:
	case a.mediaType == inProtobuf+";stream=watch":
		return protobufEvents(text)
	case a.mediaType == inProtobuf:
		item, err := protobufItem(text)
		return []servedItem{item}, err
	case a.mediaType == inYAML:
		if text, err = yaml.ToJSON(text); err != nil {
			return nil, err
		}
	}
	var items []servedItem
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var item servedItem
		if err := decoder.Decode(&item); err == io.EOF || (err == io.ErrUnexpectedEOF && a.isCut) {
			return items, nil
		} else if err != nil {
			return items, err
		}
		items = append(items, item)
	}
}

func protobufEvents(frames []byte) (items []servedItem, err error) {
	for len(frames) >= 4 && len(frames)-4 >= int(binary.BigEndian.Uint32(frames)) {
		end := 4 + binary.BigEndian.Uint32(frames)
		var event metav1.WatchEvent
		if err := event.Unmarshal(frames[4:end]); err != nil {
			return nil, err
		}
		object, err := protobufItem(event.Object.Raw)
		if err != nil {
			return nil, err
		}
		items, frames = append(items, servedItem{Object: &object}), frames[end:]
	}
	return items, nil
}

func protobufItem(encoded []byte) (item servedItem, err error) {
	var envelope runtime.Unknown
	encoded, hasMagic := bytes.CutPrefix(encoded, []byte("k8s\x00"))
	if err := envelope.Unmarshal(encoded); err != nil || !hasMagic {
		return item, fmt.Errorf("no envelope: %v", err)
	}
	object, err := scheme.Scheme.New(envelope.GroupVersionKind())
	// Every kind has its metadata, and every list its items, under the same number.
	if err != nil && strings.HasSuffix(envelope.Kind, "List") {
		object = &metav1.PartialObjectMetadataList{}
	} else if err != nil {
		object = &metav1.PartialObjectMetadata{}
	}
	err = object.(interface{ Unmarshal([]byte) error }).Unmarshal(envelope.Raw)
	err = errors.Join(err, json.Unmarshal(jsonOf(object), &item))
	item.Kind = envelope.Kind
	return item, err
}
