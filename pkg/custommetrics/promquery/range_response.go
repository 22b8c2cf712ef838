package promquery

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/prometheus/common/model"
)

// matrixSeries is an element of a matrix.
type matrixSeries Series

// matrixPoint is the pair of a time in seconds and a string.
type matrixPoint Point

// decodeRangeResponse returns the series of a complete result. start and end are the bounds of the query, in Unix seconds.
func decodeRangeResponse(statusCode int, body io.Reader, start, end int64) ([]Series, error) {
	response, err := decodeEnvelope(statusCode, body, maxRangeResponseBytes)
	if err != nil {
		return nil, err
	}
	if response.Data.ResultType != model.ValMatrix.String() {
		return nil, fmt.Errorf("the result type is %s, but must be matrix", escapeText(response.Data.ResultType))
	}
	var matrix []matrixSeries
	if err := json.Unmarshal(response.Data.Result, &matrix); err != nil {
		return nil, fmt.Errorf("decoding the result: %s", escapeText(err.Error()))
	}
	var result []Series
	for _, element := range matrix {
		previousTime := start - 1
		for _, point := range element.Points {
			if point.UnixSeconds <= previousTime || point.UnixSeconds > end {
				return nil, fmt.Errorf("the series %s has the time %d, which is out of order or not in the range %d to %d", formatLabels(element.Labels), point.UnixSeconds, start, end)
			}
			previousTime = point.UnixSeconds
		}
		result = append(result, Series(element))
	}
	return result, nil
}

// UnmarshalJSON rejects a series without values, which also bounds the number of series in a response.
func (s *matrixSeries) UnmarshalJSON(content []byte) error {
	var decoded struct {
		Labels map[string]string `json:"metric"`
		Values []matrixPoint     `json:"values"`
	}
	if err := json.Unmarshal(content, &decoded); err != nil {
		return err
	}
	if len(decoded.Values) == 0 {
		return errors.New("a series has no float values")
	}
	s.Labels, s.Points = decoded.Labels, make([]Point, 0, len(decoded.Values))
	for _, point := range decoded.Values {
		if !math.IsNaN(point.Value) && !math.IsInf(point.Value, 0) {
			s.Points = append(s.Points, Point(point))
		} else {
			s.NonFiniteTimes = append(s.NonFiniteTimes, point.UnixSeconds)
		}
	}
	return nil
}

// UnmarshalJSON avoids reflection, because an import decodes millions of points. content is valid JSON.
func (p *matrixPoint) UnmarshalJSON(content []byte) error {
	const whitespace = " \t\r\n"
	timeText, valueText, _ := bytes.Cut(content, []byte(","))
	seconds, timeErr := strconv.ParseFloat(string(bytes.Trim(timeText, "["+whitespace)), 64)
	value, valueErr := strconv.ParseFloat(string(bytes.Trim(valueText, `"]`+whitespace)), 64)
	if timeErr != nil || valueErr != nil || math.Abs(seconds) > 1<<53 {
		return fmt.Errorf("the point %s is not a pair of a time and a float", content)
	}
	p.UnixSeconds, p.Value = int64(math.Round(seconds)), value
	return nil
}
