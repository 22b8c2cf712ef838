package transport

import (
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// WithMetricsCompression compresses /metrics with klauspost/compress instead of the standard library's
// slower gzip. BenchmarkMetricsCompression measures the difference. That library's gzhttp middleware
// would link zstd into the server.
func WithMetricsCompression(next http.Handler) http.Handler {
	compressors := sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/metrics" || !isGzipAccepted(r) {
			next.ServeHTTP(w, r)
			return
		}
		compressor := compressors.Get().(*gzip.Writer)
		defer compressors.Put(compressor)
		compressor.Reset(w)
		identityRequest := r.Clone(r.Context())
		identityRequest.Header.Del("Accept-Encoding")
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Add("Vary", "Accept-Encoding")
		next.ServeHTTP(gzipResponseWriter{w, compressor}, identityRequest)
		// An error means that the client has disconnected.
		_ = compressor.Close()
	})
}

// isGzipAccepted is false for gzip with a quality value. The next handler negotiates that case.
func isGzipAccepted(r *http.Request) bool {
	return slices.ContainsFunc(strings.Split(r.Header.Get("Accept-Encoding"), ","), func(coding string) bool {
		return strings.TrimSpace(coding) == "gzip"
	})
}

type gzipResponseWriter struct {
	http.ResponseWriter
	compressor *gzip.Writer
}

// WriteHeader restores Content-Encoding, which promhttp deletes from an error response.
func (w gzipResponseWriter) WriteHeader(statusCode int) {
	w.Header().Set("Content-Encoding", "gzip")
	w.ResponseWriter.WriteHeader(statusCode)
}

func (w gzipResponseWriter) Write(data []byte) (int, error) { return w.compressor.Write(data) }
