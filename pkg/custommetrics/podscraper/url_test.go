package podscraper

import (
	"cmp"
	"net/url"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

type portList = []corev1.ContainerPort

type podSpec struct {
	ip                             string
	annotations                    inventory.PrometheusAnnotations
	ports, sidecarPorts, initPorts portList
}

func newPod(spec podSpec) *inventory.Pod {
	pod := &corev1.Pod{Status: corev1.PodStatus{PodIP: cmp.Or(spec.ip, "10.0.0.1")}}
	pod.Annotations = map[string]string{
		"prometheus.io/scrape": spec.annotations.Scrape, "prometheus.io/port": spec.annotations.Port,
		"prometheus.io/path": spec.annotations.Path, "prometheus.io/scheme": spec.annotations.Scheme,
	}
	pod.Spec.Containers = []corev1.Container{{Ports: spec.ports}}
	pod.Spec.InitContainers = []corev1.Container{
		{Ports: spec.initPorts}, {Ports: spec.sidecarPorts, RestartPolicy: new(corev1.ContainerRestartPolicyAlways)},
	}
	return &inventory.Pod{Endpoint: inventory.NewPodEndpoint(pod)}
}

func TestBuildURLResolvesEndpoint(t *testing.T) {
	type annotations = inventory.PrometheusAnnotations
	single := portList{{ContainerPort: 80}}
	named := portList{{Name: "web", ContainerPort: 80}, {Name: "http-metrics", ContainerPort: 81}, {Name: "metrics", ContainerPort: 82}}
	for name, test := range map[string]struct {
		pod                   podSpec
		override              Override
		expected, expectedErr string
	}{
		"metrics precedes http-metrics": {pod: podSpec{ports: named}, expected: "http://10.0.0.1:82/metrics"},
		"http-metrics":                  {pod: podSpec{ports: named[:2]}, expected: "http://10.0.0.1:81/metrics"},
		"sidecar":                       {pod: podSpec{ports: single, sidecarPorts: named}, expected: "http://10.0.0.1:82/metrics"},
		"init container is ignored":     {pod: podSpec{ports: single, initPorts: named}, expected: "http://10.0.0.1:80/metrics"},
		"only TCP port": {
			pod: podSpec{ports: portList{{ContainerPort: 80}, {ContainerPort: 80}, {Name: "metrics", ContainerPort: 53, Protocol: "UDP"}}}, expected: "http://10.0.0.1:80/metrics",
		},
		"IPv6": {pod: podSpec{ip: "fd00::1", ports: single}, expected: "http://[fd00::1]:80/metrics"},
		"annotations with ordinary spellings": {
			pod:      podSpec{ports: named, annotations: annotations{Port: " 9090\n", Path: " stats?format=a b#c", Scheme: "HTTPS "}},
			expected: "https://10.0.0.1:9090/stats?format=a%20b",
		},
		"port name in the annotation": {pod: podSpec{ports: named, annotations: annotations{Port: "web"}}, expected: "http://10.0.0.1:80/metrics"},
		"override replaces each field": {
			pod:      podSpec{ports: named, annotations: annotations{Port: "9090", Path: "/a", Scheme: "https"}},
			override: Override{Port: " web ", Path: "b%2Fc", Scheme: "http"}, expected: "http://10.0.0.1:80/b%2Fc",
		},
		"scrape false with a named port":   {pod: podSpec{ports: named, annotations: annotations{Scrape: "false"}}, expected: "http://10.0.0.1:82/metrics"},
		"scrape false with the only port":  {pod: podSpec{ports: single, annotations: annotations{Scrape: "False"}}, expectedErr: "prometheus.io/scrape"},
		"no IP":                            {pod: podSpec{ip: "none"}, expectedErr: "no IP"},
		"no port":                          {expectedErr: "declares 0 TCP ports"},
		"ambiguous ports":                  {pod: podSpec{ports: single, sidecarPorts: portList{{ContainerPort: 81}}}, expectedErr: "declares 2 TCP ports"},
		"port out of range":                {override: Override{Port: "65536"}, expectedErr: `"65536" is neither`},
		"unknown port name has no default": {pod: podSpec{ports: named}, override: Override{Port: "admin"}, expectedErr: `"admin" is neither`},
		"invalid scheme":                   {override: Override{Port: "80", Scheme: "ftp"}, expectedErr: "use http or https"},
		"control character":                {override: Override{Port: "80", Path: "/a\r\nb"}, expectedErr: `"/a\r\nb" is invalid`},
		"long path":                        {pod: podSpec{ports: single, annotations: annotations{Path: strings.Repeat("a", 5000)}}, expectedErr: "too long"},
	} {
		t.Run(name, func(t *testing.T) {
			actual, err := BuildURL(newPod(test.pod), test.override)
			if checkError(t, err, test.expectedErr); actual != test.expected {
				t.Errorf("the URL is %q, expected %q", actual, test.expected)
			}
		})
	}
}

func TestBuildURLRejectsForbiddenIPs(t *testing.T) {
	for _, ip := range []string{
		"169.254.169.254", "::ffff:169.254.169.254", "fe80::1", "fe80::1%eth0", "0.0.0.0", "::", "224.0.0.1", "ff02::1",
		"255.255.255.255", "100.100.100.200", "168.63.129.16", "192.0.0.192", "fd00:ec2::254", "fd20:ce::254",
	} {
		if actual, err := BuildURL(newPod(podSpec{ip: ip}), Override{Port: "80"}); err == nil {
			t.Errorf("the IP %s has the URL %s, expected an error", ip, actual)
		}
	}
}

func FuzzBuildURLKeepsPodIP(f *testing.F) {
	for _, path := range []string{"@example.com/", "//example.com/", "http://example.com/", `\example.com`, "?a=\u2028 b", "/a b"} {
		f.Add("80", path, "http")
	}
	f.Add("80@example.com", "/", "http://example.com/")
	f.Fuzz(func(t *testing.T, port, path, scheme string) {
		actual, err := BuildURL(newPod(podSpec{}), Override{port, path, scheme})
		if err != nil {
			return
		}
		parsed, err := url.Parse(actual)
		if err != nil || parsed.Hostname() != "10.0.0.1" || parsed.User != nil || !isPrintableASCII(actual) || strings.Contains(actual, " ") {
			t.Errorf("the URL is %q (%v), expected an escaped URL with the pod's IP", actual, err)
		}
	})
}
