package availability

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

const (
	groupPath    = "/apis/metrics.k8s.io/"
	probeTimeout = 5 * time.Second

	reachableHeader = "Plimsoll-Reachable-Nodes"
	leaseHeader     = "Plimsoll-Lease-Candidate"
)

// replicaStatus is what a replica reports in the headers of its discovery responses.
type replicaStatus struct {
	// reachableFraction is the fraction of nodes that the replica reaches, or 0 if it is not ready.
	reachableFraction float64
	// lease names the Lease for which the replica is a candidate, if any.
	lease string
}

func (s replicaStatus) writeHeader(header http.Header) {
	header.Set(reachableHeader, strconv.FormatFloat(s.reachableFraction, 'g', -1, 64))
	if s.lease != "" {
		header.Set(leaseHeader, s.lease)
	}
}

func parseReplicaStatus(header http.Header) replicaStatus {
	fraction, err := strconv.ParseFloat(header.Get(reachableHeader), 64)
	if err != nil {
		// Another implementation, as during a migration. It is better only than a replica that reaches no node.
		fraction = math.SmallestNonzeroFloat64
	}
	return replicaStatus{reachableFraction: fraction, lease: header.Get(leaseHeader)}
}

type probeOutcome int

const (
	// probeInconclusive means that kube-apiserver did not respond to the probe, or rejected it.
	probeInconclusive probeOutcome = iota
	// apiUnavailable means that kube-apiserver has no APIService or no working backend for it.
	apiUnavailable
	// replicaResponded means that some replica responded, possibly the one that probed.
	replicaResponded
)

type probeResult struct {
	outcome probeOutcome
	peer    replicaStatus
}

// Prober requests the Metrics API's discovery document, which every authenticated user may read.
type Prober struct {
	client    *http.Client
	apiServer *url.URL
}

// NewProber returns a Prober for the kube-apiserver in config.
func NewProber(config *rest.Config) (*Prober, error) {
	apiServer, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("parsing the address of kube-apiserver: %w", err)
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("creating the client that probes for other replicas: %w", err)
	}
	return &Prober{client: client, apiServer: apiServer}, nil
}

// probe tries both versions, since either APIService may be absent.
func (p *Prober) probe(ctx context.Context) probeResult {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	for _, version := range []string{"v1beta1", "v1"} {
		code, header, err := p.getDiscovery(ctx, version)
		if code == http.StatusOK {
			return probeResult{outcome: replicaResponded, peer: parseReplicaStatus(header)}
		}
		if code != http.StatusNotFound && code != http.StatusServiceUnavailable {
			klog.FromContext(ctx).V(2).Info("The probe for other replicas is inconclusive", "statusCode", code, "err", err)
			return probeResult{outcome: probeInconclusive}
		}
	}
	return probeResult{outcome: apiUnavailable}
}

func (p *Prober) getDiscovery(ctx context.Context, version string) (statusCode int, _ http.Header, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.apiServer.JoinPath(groupPath, version).String(), nil)
	if err != nil {
		return 0, nil, err
	}
	response, err := p.client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	_, err = io.Copy(io.Discard, response.Body)
	return response.StatusCode, response.Header, err
}
