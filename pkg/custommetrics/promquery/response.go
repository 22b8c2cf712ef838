package promquery

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	// maxResponseBytes applies after decompression. It allows 1 KiB for each of maxSeriesCount series.
	maxResponseBytes = 1 << 20
	maxSeriesCount   = 1000
	// maxTextBytes bounds each piece of untrusted text in an error, after escaping.
	maxTextBytes = 256
)

var errResponseTooLarge = errors.New("the response exceeds the limit")

// apiError is a response with the status "error".
type apiError struct {
	statusCode         int
	errorType, message string
}

func (e *apiError) Error() string {
	return fmt.Sprintf("HTTP status %d: %s", e.statusCode, escapeText(e.message))
}

// envelope is a response of the Prometheus HTTP API.
type envelope struct {
	Status    string   `json:"status"`
	Error     string   `json:"error"`
	ErrorType string   `json:"errorType"`
	Warnings  []string `json:"warnings"`
	// IsPartial is set by VictoriaMetrics, which sends no warning.
	IsPartial bool `json:"isPartial"`
	Data      struct {
		ResultType string          `json:"resultType"`
		Result     json.RawMessage `json:"result"`
	} `json:"data"`
}

// series is an element of a vector. Value is the pair of a time in seconds and a string; a native histogram has none.
type series struct {
	Labels map[string]string `json:"metric"`
	Value  [2]any            `json:"value"`
}

// decodeResponse returns the samples of a complete result that was evaluated at minTime or later.
func decodeResponse(statusCode int, body io.Reader, minTime time.Time) ([]Sample, error) {
	response, err := decodeEnvelope(statusCode, body, maxResponseBytes)
	if errors.Is(err, errResponseTooLarge) {
		return nil, fmt.Errorf("%w: aggregate the series, for instance with sum()", err)
	} else if err != nil {
		return nil, err
	}
	vector, err := response.decodeVector()
	if err != nil {
		return nil, err
	}
	samples := make([]Sample, len(vector))
	for i := range vector {
		if samples[i], err = vector[i].decodeSample(minTime); err != nil {
			return nil, err
		}
	}
	return samples, nil
}

// decodeEnvelope returns a successful, complete response. It quotes only the error field of the Prometheus API: a
// proxy's error page may repeat the credentials.
func decodeEnvelope(statusCode int, body io.Reader, maxBytes int) (*envelope, error) {
	switch {
	case statusCode == http.StatusUnauthorized || statusCode == http.StatusForbidden:
		return nil, fmt.Errorf("HTTP status %d: the administrator must check the credentials for --prometheus-url", statusCode)
	case statusCode/100 == 3:
		return nil, fmt.Errorf("HTTP status %d, and redirects are not followed: the administrator must set --prometheus-url to the final URL", statusCode)
	}
	content, err := io.ReadAll(io.LimitReader(body, int64(maxBytes)+1))
	if err != nil {
		return nil, fmt.Errorf("reading the response: %s", escapeText(err.Error()))
	}
	if len(content) > maxBytes {
		return nil, fmt.Errorf("%w of %d bytes", errResponseTooLarge, maxBytes)
	}
	response := &envelope{}
	err = json.Unmarshal(content, response)
	switch {
	case err == nil && response.Status == "error":
		return nil, &apiError{statusCode: statusCode, errorType: response.ErrorType, message: response.Error}
	case err != nil || response.Status != "success" || statusCode != http.StatusOK:
		return nil, fmt.Errorf("HTTP status %d without a Prometheus API result: the administrator must check the server and the path of --prometheus-url", statusCode)
	}
	return response, response.checkCompleteness()
}

// checkCompleteness treats every warning as a sign of missing data, except the informational annotations that
// Prometheus 2 sends as warnings. Others come from a failed remote store, or from series that a function dropped.
func (e *envelope) checkCompleteness() error {
	if e.IsPartial {
		return errors.New("the server marked the result as partial")
	}
	for _, warning := range e.Warnings {
		if !strings.HasPrefix(warning, "PromQL info:") {
			return fmt.Errorf("the result may be partial, because it has the warning: %s", escapeText(warning))
		}
	}
	return nil
}

func (e *envelope) decodeVector() (vector []series, err error) {
	switch e.Data.ResultType {
	case model.ValScalar.String():
		vector = make([]series, 1)
		err = json.Unmarshal(e.Data.Result, &vector[0].Value)
	case model.ValVector.String():
		// Decoding into an array discards the excess, so a response of 300,000 empty objects allocates little.
		var bounded [maxSeriesCount + 1]*series
		err = json.Unmarshal(e.Data.Result, &bounded)
		for _, element := range bounded {
			if element != nil {
				vector = append(vector, *element)
			}
		}
	default:
		return nil, newResultTypeError(e.Data.ResultType)
	}
	if err != nil {
		return nil, fmt.Errorf("decoding the result: %s", escapeText(err.Error()))
	}
	if len(vector) > maxSeriesCount {
		return nil, fmt.Errorf("the result exceeds the limit of %d series: aggregate them, for instance with sum()", maxSeriesCount)
	}
	return vector, nil
}

func (s *series) decodeSample(minTime time.Time) (Sample, error) {
	seconds, hasTime := s.Value[0].(float64)
	text, _ := s.Value[1].(string)
	value, err := strconv.ParseFloat(text, 64)
	if !hasTime || err != nil {
		return Sample{}, fmt.Errorf("the series %s has no float value: for a native histogram, use a function such as histogram_quantile()", formatLabels(s.Labels))
	}
	if seconds < float64(minTime.Unix()) {
		return Sample{}, fmt.Errorf("the result is stale: its timestamp %s is older than --prometheus-max-sample-age; check the server's clock and any cache",
			time.Unix(int64(seconds), 0).UTC().Format(time.RFC3339))
	}
	return Sample{Labels: s.Labels, Value: value}, nil
}

// selectSamples returns the samples that match selector, or an error if there is none or one is not finite.
func selectSamples(samples []Sample, selector labels.Selector) ([]Sample, error) {
	firstLabels := samples[0].Labels
	samples = slices.DeleteFunc(samples, func(sample Sample) bool { return !selector.Matches(labels.Set(sample.Labels)) })
	if len(samples) == 0 {
		return nil, fmt.Errorf("no series of the result matches metric.selector %s; the first has the labels %s: keep the selector's labels, for instance with sum by",
			escapeText(selector.String()), formatLabels(firstLabels))
	}
	for _, sample := range samples {
		if math.IsNaN(sample.Value) || math.IsInf(sample.Value, 0) {
			return nil, fmt.Errorf("the series %s has the value %v: check the query for a division by 0 or an empty histogram", formatLabels(sample.Labels), sample.Value)
		}
	}
	return samples, nil
}

func newResultTypeError(resultType string) error {
	return fmt.Errorf("the query's result type is %s, but must be a scalar or an instant vector: wrap a range selector in a function such as rate()", escapeText(resultType))
}

func formatLabels(set labels.Set) string { return "{" + escapeText(set.String()) + "}" }

// escapeText replaces the non-printable characters of text with Go escape sequences, and truncates it to maxTextBytes.
func escapeText(text string) string {
	var escaped strings.Builder
	for _, character := range text {
		piece := string(character)
		if !strconv.IsPrint(character) {
			piece = strings.Trim(strconv.QuoteRune(character), "'")
		}
		if escaped.Len()+len(piece) > maxTextBytes {
			return escaped.String() + "..."
		}
		escaped.WriteString(piece)
	}
	return escaped.String()
}
