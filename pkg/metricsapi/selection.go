package metricsapi

import (
	"context"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	"k8s.io/apimachinery/pkg/fields"
	operators "k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

const (
	fieldName      = "metadata.name"
	fieldNamespace = "metadata.namespace"
	fieldNode      = "spec.nodeName"
)

// selection is the namespace, label selector and field selector of a list or watch request.
type selection struct {
	// query holds the requirements that the inventory evaluates with its indexes, and fields the others.
	query  inventory.Query
	fields fields.Requirements
}

func newSelection(ctx context.Context, options *internalversion.ListOptions) selection {
	s := selection{query: inventory.Query{Namespace: request.NamespaceValue(ctx), Labels: options.LabelSelector}}
	if options.FieldSelector == nil {
		return s
	}
	for _, r := range options.FieldSelector.Requirements() {
		indexed := &s.query.Name
		switch r.Field {
		case fieldNamespace:
			indexed = &s.query.Namespace
		case fieldNode:
			indexed = &s.query.Node
		}
		if r.Operator != operators.NotEquals && r.Value != "" && *indexed == "" {
			*indexed = r.Value
		} else {
			s.fields = append(s.fields, r)
		}
	}
	return s
}

func (s *selection) matchesFields(object *inventory.Meta) bool {
	for _, r := range s.fields {
		value := object.Name
		switch r.Field {
		case fieldNamespace:
			value = object.Namespace
		case fieldNode:
			value = object.NodeName()
		}
		if (value == r.Value) == (r.Operator == operators.NotEquals) {
			return false
		}
	}
	return true
}

// newMatcher returns a predicate that is false for a nil usage. It is not safe for concurrent use.
func (s *selection) newMatcher() func(*store.Usage) bool {
	matcher := s.query.NewMatcher()
	return func(u *store.Usage) bool { return u != nil && matcher.Matches(u.Object) && s.matchesFields(u.Object) }
}

// encodeContinueToken encodes only the last key of a page, so the token is valid on every replica and never expires.
func encodeContinueToken(last inventory.Key) string {
	return base64.RawURLEncoding.EncodeToString([]byte(last.Namespace + "/" + last.Name))
}

func (k kind) parseContinueToken(token string) (inventory.Key, error) {
	if token == "" {
		return inventory.Key{}, nil
	}
	text, err := base64.RawURLEncoding.DecodeString(token)
	namespace, name, _ := strings.Cut(string(text), "/")
	isValidNamespace := k == nodeKind && namespace == "" || k == podKind && len(validation.IsDNS1123Label(namespace)) == 0
	if err != nil || !isValidNamespace || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return inventory.Key{}, apierrors.NewBadRequest(fmt.Sprintf(
			"the continue token is not valid: it must be metadata.continue of an earlier list of %s", k.groupResource()))
	}
	return inventory.Key{Namespace: namespace, Name: name}, nil
}

// parseVersion returns 0 for an empty resourceVersion.
func parseVersion(text string) (store.Version, error) {
	if text == "" {
		return 0, nil
	}
	v, err := strconv.ParseInt(text, 10, 64)
	if err != nil || v < 0 {
		return 0, apierrors.NewBadRequest(fmt.Sprintf("resourceVersion %q is not valid: it must come from an earlier list or event", text))
	}
	return store.Version(v), nil
}
