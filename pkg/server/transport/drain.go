package transport

import "net/http"

// WithConnectionDraining closes each connection after its next response once shutdown is closed. kube-apiserver
// keeps an established connection to a terminating pod, and would get a 503 on it when the shutdown delay ends.
// With HTTP/2 the header becomes a GOAWAY frame, so open requests finish.
func WithConnectionDraining(next http.Handler, shutdown <-chan struct{}) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-shutdown:
			w.Header().Set("Connection", "close")
		default:
		}
		next.ServeHTTP(w, r)
	})
}
