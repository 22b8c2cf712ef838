package servingcert

import (
	"bytes"
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

const testHost = "metrics-server.kube-system.svc"

// TestMain makes the property tests deterministic. Command-line flags override these values.
func TestMain(m *testing.M) {
	utilruntime.Must(errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "50"), flag.Set("rapid.nofailfile", "true")))
	m.Run()
}

func newFakePair(name string, notAfter time.Time, hosts ...string) *certKeyPair {
	return &certKeyPair{chain: []byte(name), ca: []byte("<" + name + ">"), leaf: &x509.Certificate{NotAfter: notAfter, DNSNames: hosts}}
}

func issueTestCertificate(t *testing.T) *certKeyPair {
	t.Helper()
	pair, err := issueCertificate(Options{Hosts: []string{testHost, " Other.Example. "}, Lifetime: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	return pair
}

func TestAdvanceRotationPerformsDueStep(t *testing.T) {
	now := time.Now()
	options := Options{Hosts: []string{testHost}, Lifetime: 3 * time.Hour}
	var (
		issued    = newFakePair("issued", now.Add(3*time.Hour), testHost)
		fresh     = newFakePair("fresh", now.Add(61*time.Minute), testHost)
		old       = newFakePair("old", now.Add(59*time.Minute), testHost)
		expired   = newFakePair("expired", now, testHost)
		wrongHost = newFakePair("wrongHost", now.Add(3*time.Hour), "other")
	)
	for name, test := range map[string]struct {
		initial, expected rotationState
		isPropagated      bool
	}{
		"empty state issues a certificate":         {expected: rotationState{serving: issued}},
		"fresh certificate is kept":                {initial: rotationState{serving: fresh}, isPropagated: true, expected: rotationState{serving: fresh}},
		"renewal starts with a third left":         {initial: rotationState{serving: old}, expected: rotationState{serving: old, next: issued}},
		"renewal starts on request":                {initial: rotationState{serving: fresh, isRenewalRequested: true}, expected: rotationState{serving: fresh, next: issued}},
		"renewal starts for a missing host":        {initial: rotationState{serving: wrongHost}, expected: rotationState{serving: wrongHost, next: issued}},
		"next is not served before propagation":    {initial: rotationState{serving: old, next: fresh}, expected: rotationState{serving: old, next: fresh}},
		"next is served after propagation":         {initial: rotationState{serving: old, next: fresh}, isPropagated: true, expected: rotationState{serving: fresh, previousCA: old.ca}},
		"previous CA is kept before propagation":   {initial: rotationState{serving: fresh, previousCA: old.ca}, expected: rotationState{serving: fresh, previousCA: old.ca}},
		"previous CA is removed after propagation": {initial: rotationState{serving: fresh, previousCA: old.ca}, isPropagated: true, expected: rotationState{serving: fresh}},
		"a request during a renewal is kept":       {initial: rotationState{serving: old, next: fresh, isRenewalRequested: true}, expected: rotationState{serving: old, next: fresh, isRenewalRequested: true}},
		"next replaces an expired certificate":     {initial: rotationState{serving: expired, next: fresh}, expected: rotationState{serving: fresh}},
		"an expired next is never served":          {initial: rotationState{serving: old, next: expired}, isPropagated: true, expected: rotationState{serving: old, next: issued}},
		"fully expired state is reset":             {initial: rotationState{serving: expired, next: expired, previousCA: old.ca}, expected: rotationState{serving: issued}},
	} {
		t.Run(name, func(t *testing.T) {
			actual, err := test.initial.advanceRotation(options, now, test.isPropagated, func(Options) (*certKeyPair, error) { return issued, nil })
			if err != nil || !reflect.DeepEqual(actual, test.expected) {
				t.Errorf("actual %+v (CA bundle %s), error %v; expected %+v (CA bundle %s)", actual, actual.buildCABundle(), err, test.expected, test.expected.buildCABundle())
			}
		})
	}
}

// Every certificate served within the last overlap period must be trusted by every CA bundle published within it, for
// any timing of reconciles and renewal requests.
func TestAdvanceRotationKeepsLaggingReplicasTrusted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		options := Options{Hosts: []string{testHost}, Lifetime: minLifetime + time.Duration(rapid.IntRange(0, 3600).Draw(t, "extraLifetimeSeconds"))*time.Second}
		now, serial := time.Unix(0, 0), 0
		issue := func(Options) (*certKeyPair, error) {
			serial++
			return newFakePair(fmt.Sprint(serial), now.Add(options.Lifetime), testHost), nil
		}
		type pastState struct {
			state      rotationState
			replacedAt time.Time
		}
		var history []pastState
		current := publication{state: rotationState{serving: newFakePair("first", now.Add(options.Lifetime), testHost)}, since: now}

		for serial < 20 {
			now = now.Add(options.defaultOverlap() / 100 * time.Duration(rapid.IntRange(1, 50).Draw(t, "percentOfOverlap")))
			state := current.state
			if !state.serving.isUnexpired(now) {
				t.Fatalf("certificate %s expired while it was served", state.serving.chain)
			}
			state.isRenewalRequested = state.isRenewalRequested || rapid.IntRange(0, 99).Draw(t, "renewalPercentile") == 99
			state, _ = state.advanceRotation(options, now, now.Sub(current.since) >= options.defaultOverlap(), issue)
			if !current.matchesState(state) {
				history = append(history, pastState{current.state, now})
				current.since = now
			}
			current.state = state
			for _, past := range history {
				isTrusted := bytes.Contains(past.state.buildCABundle(), state.serving.ca) && bytes.Contains(state.buildCABundle(), past.state.serving.ca)
				if now.Sub(past.replacedAt) < options.defaultOverlap() && !isTrusted {
					t.Fatalf("CA bundle %s replaced %s within one overlap period", state.buildCABundle(), past.state.buildCABundle())
				}
			}
		}
	})
}

// maxOverlap exceeds these remaining validities, which occur after the lifetime is increased.
func TestComputeOverlapShrinksNearExpiry(t *testing.T) {
	options := Options{Hosts: []string{testHost}, Lifetime: 365 * 24 * time.Hour}
	for _, remaining := range []time.Duration{5 * time.Second, time.Minute, 4 * time.Minute} {
		start := time.Unix(0, 0)
		old := newFakePair("old", start.Add(remaining), testHost)
		state := rotationState{serving: old, next: newFakePair("new", start.Add(options.Lifetime), testHost)}
		for now := start; state.serving == old; {
			now = now.Add(state.computeOverlap(options, now) / reconcilesPerOverlap)
			if !old.isUnexpired(now) {
				t.Fatalf("with %s left, the certificate expired while it was served", remaining)
			}
			state, _ = state.advanceRotation(options, now, now.Sub(start) >= state.computeOverlap(options, now), nil)
		}
	}
}

func TestIssueCertificateVerifiesForLifetime(t *testing.T) {
	before := time.Now()
	pair := issueTestCertificate(t)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(pair.ca)
	for _, name := range []string{testHost, "other.example"} {
		if _, err := pair.leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: name, CurrentTime: before.Add(58 * time.Second)}); err != nil {
			t.Error(err)
		}
	}
	if pair.isUnexpired(time.Now().Add(time.Minute)) {
		t.Errorf("a one-minute certificate is valid until %s", pair.leaf.NotAfter)
	}
}

func TestRotationStateRoundTripsThroughSecret(t *testing.T) {
	a, b := issueTestCertificate(t), issueTestCertificate(t)
	original := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{RenewAnnotation: "", "owner": "platform"}},
		Data:       map[string][]byte{"note": []byte("kept")},
	}
	state := rotationState{serving: a, next: b, previousCA: b.ca}
	stored := state.applyToSecret(original)

	t.Run("round trip preserves the state", func(t *testing.T) {
		if actual := readRotationState(stored); !reflect.DeepEqual(actual, state) {
			t.Errorf("actual %+v, expected %+v", actual, state)
		}
	})
	t.Run("other keys and annotations are preserved", func(t *testing.T) {
		if string(stored.Data["note"]) != "kept" || stored.Annotations["owner"] != "platform" {
			t.Errorf("the Secret lost a key or an annotation: %v", stored)
		}
	})
	t.Run("obsolete keys are removed", func(t *testing.T) {
		if actual := readRotationState(rotationState{serving: b}.applyToSecret(stored)); !reflect.DeepEqual(actual, rotationState{serving: b}) {
			t.Errorf("actual %+v, expected only serving", actual)
		}
	})
	leafOnly := bytes.TrimSuffix(a.chain, a.ca)
	for name, chain := range map[string][]byte{
		"invalid PEM":          []byte("garbage"),
		"another key's chain":  b.chain,
		"a chain without a CA": leafOnly,
		"a wrong CA":           append(bytes.Clone(leafOnly), b.ca...),
	} {
		t.Run(name+" is treated as absent", func(t *testing.T) {
			corrupted := stored.DeepCopy()
			corrupted.Data[keyServingChain] = chain
			if actual := readRotationState(corrupted); actual.serving != nil || actual.next == nil {
				t.Errorf("actual %+v, expected next without serving", actual)
			}
		})
	}
}

func TestRotationStatePreservesReleasedSecret(t *testing.T) {
	content, err := os.ReadFile("testdata/secret-369a9de.yaml")
	if err != nil {
		t.Fatal(err)
	}
	expectedStates := []struct{ hasNext, hasPreviousCA, isRenewalRequested bool }{{}, {hasNext: true}, {false, true, true}, {true, true, true}}
	documents := strings.Split(string(content), "\n---\n")[1:]
	if len(documents) != len(expectedStates) {
		t.Fatalf("the file has %d Secrets, expected %d", len(documents), len(expectedStates))
	}
	options := Options{Hosts: []string{testHost}, Lifetime: 365 * 24 * time.Hour}
	for i, expected := range expectedStates {
		secret := &corev1.Secret{}
		if err := yaml.UnmarshalStrict([]byte(documents[i]), secret); err != nil {
			t.Fatal(err)
		}
		state := readRotationState(secret)
		if state.serving == nil || (state.next != nil) != expected.hasNext || (state.previousCA != nil) != expected.hasPreviousCA ||
			state.isRenewalRequested != expected.isRenewalRequested {
			t.Fatalf("Secret %d loaded as %+v, expected serving and %+v", i, state, expected)
		}
		if state, err = state.advanceRotation(options, time.Now(), false, issueCertificate); err != nil {
			t.Fatal(err)
		}
		actual := state.applyToSecret(secret)
		if !reflect.DeepEqual(actual, secret) {
			t.Errorf("Secret %d was written back as %v, expected %v", i, actual, secret)
		}
		// applyToSecret copies unknown keys, so only an empty Secret shows that it writes every key.
		if actual := state.applyToSecret(&corev1.Secret{}); !reflect.DeepEqual(actual.Data, secret.Data) {
			t.Errorf("Secret %d was recreated with data %q, expected %q", i, actual.Data, secret.Data)
		}
	}
}
