package fleet

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

// The metrics that pods export.
const (
	RequestCounterName = "httpserver_requests_total"
	QueueGaugeName     = "queue_depth"
)

// ScrapeStats describes the requests that one pod's metrics endpoint has received, including failed ones.
type ScrapeStats struct {
	Count int
	// MinInterval is the shortest time between two consecutive requests, or 0 while Count is less than 2.
	MinInterval time.Duration
	LastTime    time.Time
}

func (s *ScrapeStats) recordScrape(now time.Time) {
	if interval := now.Sub(s.LastTime); s.Count == 1 || s.Count > 1 && interval < s.MinInterval {
		s.MinInterval = interval
	}
	s.Count++
	s.LastTime = now
}

// exporterState is what a pod's endpoint serves, apart from the counter.
type exporterState struct {
	path, fault string
	filler      *filler
	queueDepth  *float64
}

// exporter is the metrics endpoint of one pod.
type exporter struct {
	// These fields are guarded by exporterSet.mu.
	ip          string
	containerID string
	poissonSeed *uint64
	ordinal     uint64
	listener    net.Listener
	server      *http.Server

	mu       sync.Mutex
	state    exporterState
	requests requestCounter
	stats    ScrapeStats
}

// listen opens port on the pod's IP, unless a listener is already open.
func (e *exporter) listen(port string) error {
	if e.listener != nil {
		return nil
	}
	if !net.ParseIP(e.ip).IsLoopback() {
		return fmt.Errorf("exporting metrics: podIP %q is not a loopback address", e.ip)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(e.ip, port))
	if err != nil {
		return fmt.Errorf("exporting metrics: %w", err)
	}
	server := &http.Server{Handler: e, ReadHeaderTimeout: time.Minute}
	e.listener, e.server = listener, server
	go func() { _ = server.Serve(listener) }() // returns after closeListener
	return nil
}

// closeListener closes the listener and its connections, if it is open.
func (e *exporter) closeListener() {
	if e.listener != nil {
		_ = e.server.Close()
		_ = e.listener.Close() // in case Serve has not started yet
		e.listener, e.server = nil, nil
	}
}

func (e *exporter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e.mu.Lock()
	now := time.Now()
	e.stats.recordScrape(now)
	state, requestCount := e.state, e.requests.readCount(now)
	e.mu.Unlock()

	switch {
	case state.fault == FaultHang:
		Hang(w, r, nil)
	case state.fault == FaultFail:
		Fail(http.StatusInternalServerError)(w, r, nil)
	case r.URL.Path != state.path:
		http.NotFound(w, r)
	default:
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		write := state.filler.writeText
		if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
			w.Header().Set("Content-Encoding", "gzip")
			write = state.filler.writeGzip
		}
		write(w, formatSeries(requestCount, state.queueDepth))
	}
}

// formatSeries omits the counter until its first increment, as client libraries do for a labelled counter.
func formatSeries(requestCount float64, queueDepth *float64) (text []byte) {
	if requestCount > 0 {
		text = fmt.Appendf(text, "# TYPE %[1]s counter\n%[1]s{status=\"200\"} %[2]g\n", RequestCounterName, requestCount)
	}
	if queueDepth != nil {
		text = fmt.Appendf(text, "# TYPE %[1]s gauge\n%[1]s %[2]g\n", QueueGaugeName, *queueDepth)
	}
	return text
}
