package podscraper

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/time/rate"
)

// scrapeBuffers holds the reusable memory of one scrape.
type scrapeBuffers struct {
	socketReader, lineReader *bufio.Reader
	inflater                 gzip.Reader
	decoder                  decoder
}

func newScrapeBuffers() *scrapeBuffers {
	return &scrapeBuffers{socketReader: bufio.NewReader(nil), lineReader: bufio.NewReaderSize(nil, maxLineBytes)}
}

// decodeBody streams the body of response through b.decoder.
func (b *scrapeBuffers) decodeBody(ctx context.Context, response *http.Response, readRate *rate.Limiter, queries []Query) error {
	var body io.Reader = &meteredReader{ctx: ctx, reader: response.Body, readRate: readRate}
	format := bodyFormat{
		isOpenMetrics: strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "application/openmetrics-text"),
		hasLength:     response.ContentLength >= 0 || len(response.TransferEncoding) > 0,
	}
	switch encoding := strings.ToLower(response.Header.Get("Content-Encoding")); encoding {
	case "gzip", "x-gzip":
		if err := b.inflater.Reset(body); err != nil {
			return explainBodyError(err)
		}
		body, format.hasLength = &meteredReader{ctx: ctx, reader: &b.inflater, readRate: readRate}, true
	case "", "identity":
	default:
		return fmt.Errorf("the Content-Encoding %s is not supported; respond with gzip or without compression", quoteText(encoding))
	}
	b.lineReader.Reset(body)
	defer b.lineReader.Reset(nil)
	return b.decoder.decodeLines(b.lineReader, format, queries)
}

// meteredReader enforces maxBodyBytes and a namespace's read rate.
type meteredReader struct {
	ctx       context.Context
	reader    io.Reader
	readRate  *rate.Limiter
	byteCount int
}

func (r *meteredReader) Read(destination []byte) (int, error) {
	count, err := r.reader.Read(destination)
	if r.byteCount += count; r.byteCount > maxBodyBytes {
		return 0, errBodyTooLarge
	}
	if count > 0 && r.readRate.WaitN(r.ctx, count) != nil {
		return 0, errReadRate
	}
	return count, err
}
