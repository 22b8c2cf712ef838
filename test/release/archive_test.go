//go:build release

package release

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"testing"
)

// extractArchive returns the files of a zip, tar or gzip-compressed tar archive by path.
func extractArchive(t *testing.T, archive []byte) map[string][]byte {
	t.Helper()
	if bytes.HasPrefix(archive, []byte("PK")) {
		return extractZip(t, archive)
	}
	var stream io.Reader = bytes.NewReader(archive)
	if bytes.HasPrefix(archive, []byte{0x1f, 0x8b}) {
		decompressed, err := gzip.NewReader(stream)
		requireNoError(t, err)
		stream = decompressed
	}
	files := map[string][]byte{}
	for reader := tar.NewReader(stream); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		requireNoError(t, err)
		files[header.Name], err = io.ReadAll(reader)
		requireNoError(t, err)
	}
}

func extractZip(t *testing.T, archive []byte) map[string][]byte {
	t.Helper()
	reader, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	requireNoError(t, err)
	files := map[string][]byte{}
	for _, file := range reader.File {
		files[file.Name], err = fs.ReadFile(reader, file.Name)
		requireNoError(t, err)
	}
	return files
}
