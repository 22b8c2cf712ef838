package fleet

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
)

const seriesPerFamily = 20

// filler is the constant prefix of an exporter's responses. It is compressed once, so a scrape costs only a copy.
type filler struct {
	text []byte
	// gzipPrefix is an unfinished gzip stream of text that ends on a block boundary.
	gzipPrefix []byte
	checksum   uint32
}

func newFiller(seriesCount int) *filler {
	var text []byte
	for i := range seriesCount {
		name := fmt.Sprintf("application_component_%d_operations_total", i/seriesPerFamily)
		if i%seriesPerFamily == 0 {
			text = fmt.Appendf(text, "# HELP %[1]s Operations that the component has completed.\n# TYPE %[1]s counter\n", name)
		}
		text = fmt.Appendf(text, "%s{handler=\"/api/v1/resource-%d\",method=\"GET\",status=\"200\"} %d\n", name, i%seriesPerFamily, i*7919)
	}
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, _ = writer.Write(text) // a bytes.Buffer returns no error
	_ = writer.Flush()
	return &filler{text: text, gzipPrefix: compressed.Bytes(), checksum: crc32.ChecksumIEEE(text)}
}

// writeText writes the filler and then suffix. It ignores errors, which mean that the client has disconnected.
func (f *filler) writeText(w io.Writer, suffix []byte) {
	_, _ = w.Write(f.text)
	_, _ = w.Write(suffix)
}

// writeGzip is writeText with compression. suffix, at most 65,535 bytes, becomes the final stored block (RFC 1951,
// section 3.2.4), followed by the gzip trailer (RFC 1952, section 2.3).
func (f *filler) writeGzip(w io.Writer, suffix []byte) {
	const finalStoredBlock = 1
	tail := binary.LittleEndian.AppendUint16([]byte{finalStoredBlock}, uint16(len(suffix)))
	tail = binary.LittleEndian.AppendUint16(tail, ^uint16(len(suffix)))
	tail = append(tail, suffix...)
	tail = binary.LittleEndian.AppendUint32(tail, crc32.Update(f.checksum, crc32.IEEETable, suffix))
	tail = binary.LittleEndian.AppendUint32(tail, uint32(len(f.text)+len(suffix)))
	_, _ = w.Write(f.gzipPrefix)
	_, _ = w.Write(tail)
}
