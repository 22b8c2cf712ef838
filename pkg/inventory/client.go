package inventory

import (
	"errors"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// NewClient returns a client for use by Run only: its watches drop the pod and node fields that no record needs.
func (inv *Inventory) NewClient(cluster *rest.Config) (kubernetes.Interface, error) {
	if inv.options.NewPodExtension != nil && len(inv.options.PodExtensionFields) == 0 {
		return nil, errors.New("the inventory has a pod extension that declares no pod fields")
	}
	config := rest.CopyConfig(cluster)
	config.APIPath, config.GroupVersion, config.ContentType = "/api", &corev1.SchemeGroupVersion, runtime.ContentTypeProtobuf
	config.NegotiatedSerializer = pruningCodecs{scheme.Codecs.WithoutConversion(), newEventPruner(inv.options.listOptionalPodFields()), newPodDecoder()}
	// kube-apiserver would compress each watch event separately, which is CPU-intensive for both client and server.
	config.DisableCompression = true
	// At client-go's 5 requests a second, paging through 150,000 pods would take a minute.
	config.QPS, config.Burst = 50, 100
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return bufferingRoundTripper{next} })
	config.Dial = newBatchingDialer(func() bool { return inv.nodes.isWatching() && inv.pods.isWatching() })
	client, err := rest.RESTClientFor(config)
	return kubernetes.New(client), err
}

type pruningCodecs struct {
	runtime.NegotiatedSerializer
	prune pruner
	pods  *podDecoder
}

func (c pruningCodecs) SupportedMediaTypes() []runtime.SerializerInfo {
	all := slices.Clone(c.NegotiatedSerializer.SupportedMediaTypes())
	for i, info := range all {
		if info.MediaType == runtime.ContentTypeProtobuf {
			stream := *info.StreamSerializer
			stream.Serializer = pruningEventDecoder{stream.Serializer, c.prune}
			all[i].StreamSerializer, all[i].Serializer = &stream, podSerializer{info.Serializer, c.pods}
		}
	}
	return all
}

type pruningEventDecoder struct {
	runtime.Serializer
	prune pruner
}

func (p pruningEventDecoder) Decode(event []byte, kind *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	return p.Serializer.Decode(p.prune(event), kind, into)
}

// podSerializer passes the pods of watch events to a podDecoder.
type podSerializer struct {
	runtime.Serializer
	pods *podDecoder
}

func (p podSerializer) Decode(data []byte, kind *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if into != nil || !p.pods.canDecode(data) {
		return p.Serializer.Decode(data, kind, into)
	}
	pod, err := p.pods.decodePod(data)
	if err != nil {
		return nil, nil, err // A nil *Pod would be a non-nil Object.
	}
	return pod, nil, nil
}
