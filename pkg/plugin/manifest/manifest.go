// Package manifest reads horizontal autoscalers from YAML or JSON without a cluster. It applies the defaults and the
// validation of the HorizontalAutoscaler CRD, to an HPA too. Its functions are safe for concurrent use.
package manifest

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/trace"
)

// MaxBytes is the size limit of a file. It admits the rendered manifests of a large chart.
const MaxBytes = 16 << 20

// Read returns the HorizontalAutoscalers and HPAs in reader, at least one, and ignores other kinds. An HPA is returned
// as a HorizontalAutoscaler that keeps its Kind.
func Read(ctx context.Context, reader io.Reader) (autoscalers []*v1alpha1.HorizontalAutoscaler, err error) {
	text, err := trace.ReadText(reader, MaxBytes)
	if err != nil {
		return nil, err
	}
	documents, err := splitDocuments(text)
	if err != nil {
		return nil, err
	}
	for i, document := range documents {
		decoded, err := decodeDocument(ctx, document)
		if err != nil {
			if len(documents) > 1 {
				err = fmt.Errorf("document %d: %w", i+1, err)
			}
			return nil, err
		}
		autoscalers = append(autoscalers, decoded...)
	}
	if len(autoscalers) == 0 {
		return nil, fmt.Errorf("found no object of kind %s or %s", cluster.KindHorizontalAutoscaler, cluster.KindHPA)
	}
	return autoscalers, nil
}

// splitDocuments splits a stream of JSON values, or else of YAML documents.
func splitDocuments(text string) (documents [][]byte, err error) {
	for decoder := json.NewDecoder(strings.NewReader(text)); err == nil; {
		var document json.RawMessage
		if err = decoder.Decode(&document); err == nil {
			documents = append(documents, document)
		}
	}
	if errors.Is(err, io.EOF) {
		return documents, nil
	}
	documents = nil
	for reader := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text))); ; {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
}

func decodeDocument(ctx context.Context, document []byte) ([]*v1alpha1.HorizontalAutoscaler, error) {
	if json.Valid(document) {
		return decodeObject(ctx, document, metav1.TypeMeta{})
	}
	encoded, err := yaml.YAMLToJSON(document)
	if err != nil {
		return nil, err
	}
	autoscalers, err := decodeObject(ctx, encoded, metav1.TypeMeta{})
	if len(autoscalers) > 0 {
		_, err = yaml.YAMLToJSONStrict(document) // A duplicate key is an error only in a document with an autoscaler.
	}
	return autoscalers, err
}

// decodeObject returns the autoscalers in an object or a list. defaultType applies to the items of a typed list.
func decodeObject(ctx context.Context, encoded []byte, defaultType metav1.TypeMeta) (autoscalers []*v1alpha1.HorizontalAutoscaler, err error) {
	if string(encoded) == "null" {
		return nil, nil
	}
	header := struct {
		metav1.TypeMeta
		Metadata struct{ Name any }
		Items    []json.RawMessage
	}{TypeMeta: defaultType}
	if err := json.Unmarshal(encoded, &header); err != nil || header.Kind == "" {
		return nil, errors.New("expected a Kubernetes object with apiVersion, kind and metadata")
	}
	if kind := cluster.Kind(header.Kind); kind == cluster.KindHorizontalAutoscaler || kind == cluster.KindHPA {
		autoscaler, err := decodeAutoscaler(ctx, encoded, header.TypeMeta)
		if err != nil {
			name, _ := header.Metadata.Name.(string)
			return nil, fmt.Errorf("%s %q: %w", kind, name, err)
		}
		return append(autoscalers, autoscaler), nil
	}
	if itemKind, isList := strings.CutSuffix(header.Kind, "List"); isList {
		for _, item := range header.Items {
			decoded, err := decodeObject(ctx, item, metav1.TypeMeta{APIVersion: header.APIVersion, Kind: itemKind})
			if err != nil {
				return nil, err
			}
			autoscalers = append(autoscalers, decoded...)
		}
	}
	return autoscalers, nil
}
