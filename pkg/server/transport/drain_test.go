package transport

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestWithConnectionDrainingMakesClientReconnectAfterShutdown(t *testing.T) {
	shutdown := make(chan struct{})
	server := httptest.NewUnstartedServer(WithConnectionDraining(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.RemoteAddr)
	}), shutdown))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	fetchClientAddress := func() string {
		response, err := server.Client().Get(server.URL)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		address, err := io.ReadAll(response.Body)
		if err != nil {
			t.Fatal(err)
		}
		return string(address)
	}

	first := fetchClientAddress()
	if actual := fetchClientAddress(); actual != first {
		t.Fatalf("the second request came from %s, expected the connection from %s", actual, first)
	}
	close(shutdown)
	// The GOAWAY frame may arrive after the client has sent further requests.
	const maxRequests = 1000
	for i := 0; fetchClientAddress() == first; i++ {
		if i == maxRequests {
			t.Fatalf("the client still uses its first connection after %d requests", maxRequests)
		}
	}
}
