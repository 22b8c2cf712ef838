package kubelet

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/reason"
)

// Error is a failed scrape.
type Error struct {
	Code  reason.Code
	Cause error
}

func (e *Error) Error() string { return e.Code.Summary() + ": " + e.Cause.Error() }
func (e *Error) Unwrap() error { return e.Cause }

// classifyError converts err to an Error, with defaultCode if no other code applies.
func classifyError(err error, defaultCode reason.Code) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &Error{reason.Certificate, err}
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return &Error{reason.Unreachable, err}
	}
	if network, ok := errors.AsType[net.Error](err); ok && network.Timeout() || errors.Is(err, context.DeadlineExceeded) {
		return &Error{reason.Timeout, err}
	}
	return &Error{defaultCode, err}
}

func newStatusError(response *http.Response) *Error {
	code := reason.BadStatus
	switch statusCode := response.StatusCode; {
	case statusCode == http.StatusUnauthorized:
		code = reason.Unauthorized
	case statusCode == http.StatusForbidden:
		code = reason.Forbidden
	case statusCode == http.StatusNotFound:
		code = reason.NoEndpoint
	case statusCode/100 == 3:
		code = reason.Redirected
	}
	return &Error{code, fmt.Errorf("GET %s: status %d", response.Request.URL, response.StatusCode)}
}
