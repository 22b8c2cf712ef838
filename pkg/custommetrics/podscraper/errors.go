package podscraper

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"syscall"
)

const endpointRemedy = "check the port, path and scheme of the metrics endpoint"

var (
	errTimeout = fmt.Errorf("no complete response within %v; check that the pod is not overloaded, and %s", Timeout, endpointRemedy)

	errConnectTimeout = errors.New("the connection attempt timed out, probably because of a NetworkPolicy; " +
		"allow ingress to this port from the metrics server's pods")
	errQueueTimeout = fmt.Errorf("not scraped, because other scrapes held every slot for %v; fix the endpoints that time out", maxQueueTime)
	errSlowPoolFull = fmt.Errorf("no complete response within %v, while the limit on slow scrapes was reached; "+
		"check for a NetworkPolicy or overloaded pods", slowScrapeThreshold)
	errReadRate       = errors.New("the namespace's pods exceed the limit on bytes per second; export fewer series on the scraped endpoints")
	errBodyTooLarge   = fmt.Errorf("the response exceeds %d MiB; export fewer series, or serve the metric on a separate path", maxBodyBytes>>20)
	errHeaderTooLarge = fmt.Errorf("the response header exceeds %d KiB; %s", maxHeaderBytes>>10, endpointRemedy)
	errMissingEOF     = errors.New(`the OpenMetrics response is truncated: its last line is not "# EOF"; check the exporter's log`)
	errUnterminated   = errors.New("the response may be truncated: it has neither a length nor a final newline; end its last line with a newline")
)

// quoteText truncates text from a pod, and escapes it as printable ASCII.
func quoteText(text string) string {
	if len(text) > maxQuotedBytes {
		return strconv.QuoteToASCII(text[:maxQuotedBytes]) + "..."
	}
	return strconv.QuoteToASCII(text)
}

func explainDialError(err error) error {
	if errors.Is(err, syscall.ECONNREFUSED) {
		return errors.New("connection refused; check that the application listens on this port, on the pod's IP and not only on localhost")
	}
	if networkErr, ok := errors.AsType[net.Error](err); ok && networkErr.Timeout() {
		return errConnectTimeout
	}
	return fmt.Errorf("cannot connect: %w; check the pod network and any NetworkPolicy", err)
}

// explainReadError quotes err, because the errors of net/http and crypto/tls can contain response text.
func explainReadError(summary string, err error, remedy string) error {
	if opErr, ok := errors.AsType[*net.OpError](err); ok {
		err = opErr.Err // Omits the local port, which differs for each connection.
	}
	return fmt.Errorf("%s: %s; %s", summary, quoteText(err.Error()), remedy)
}

func explainBodyError(err error) error {
	if errors.Is(err, errBodyTooLarge) || errors.Is(err, errReadRate) {
		return err
	}
	return explainReadError("the response is truncated or corrupt", err, "check the exporter's log")
}

func explainStatus(response *http.Response) error {
	switch code := response.StatusCode; {
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return fmt.Errorf("status %d; scrapes send no credentials, so serve the metrics without authentication, "+
			"or use an External metric from Prometheus", code)
	case code/100 == 3:
		return fmt.Errorf("status %d, a redirect to %s; redirects are not followed, so set the final path and scheme",
			code, quoteText(response.Header.Get("Location")))
	case code/100 == 5:
		return fmt.Errorf("status %d; check the application's log", code)
	default:
		return fmt.Errorf("status %d; %s", code, endpointRemedy)
	}
}
