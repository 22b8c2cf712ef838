package trace

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadText reads at most maxBytes of UTF-8, or of UTF-16 with a byte-order mark. It returns UTF-8 with LF line endings
// and no byte-order mark.
func ReadText(reader io.Reader, maxBytes int64) (string, error) {
	encoded, err := io.ReadAll(io.LimitReader(reader, maxBytes+1))
	if err != nil {
		return "", err
	}
	if int64(len(encoded)) > maxBytes {
		return "", fmt.Errorf("the file exceeds the limit of %d MiB", maxBytes>>20)
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), encoded)
	if err != nil {
		return "", err
	}
	// Concatenated files have further byte-order marks.
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(string(decoded))
	if strings.Contains(text, "\x00") {
		return "", errors.New("the file contains NUL bytes; save it as text in UTF-8, not as a workbook or an archive")
	}
	return text, nil
}
