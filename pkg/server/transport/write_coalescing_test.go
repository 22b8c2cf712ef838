package transport

import (
	"bytes"
	"errors"
	"flag"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"pgregory.net/rapid"
)

type singleConnListener struct {
	net.Listener
	conn net.Conn
}

func (l singleConnListener) Accept() (net.Conn, error) { return l.conn, nil }

func newCoalescingPipe(t rapid.TB) (server, client net.Conn) {
	raw, client := net.Pipe()
	server, err := NewCoalescingListener(singleConnListener{conn: raw}).Accept()
	if err != nil {
		t.Fatal(err)
	}
	return server, client
}

// init makes the property test deterministic. Command-line flags override these values.
func init() {
	utilruntime.Must(errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "20"), flag.Set("rapid.nofailfile", "true")))
}

func TestCoalescingConnDeliversWritesInOrderWithinFlushDelay(t *testing.T) {
	maxReadBytes := 0
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			server, client := newCoalescingPipe(t)
			defer server.Close()
			var sent, received bytes.Buffer
			go func() {
				for buffer := make([]byte, 1<<20); ; {
					n, err := client.Read(buffer)
					if err != nil {
						return
					}
					received.Write(buffer[:n])
					maxReadBytes = max(maxReadBytes, n)
				}
			}()
			for burst := range 10 {
				sizes := slices.Repeat([]int{fullRecordBytes + 22}, rapid.IntRange(0, 30).Draw(t, "fullRecordCount"))
				for range rapid.IntRange(0, 3).Draw(t, "shortRecordCount") {
					index := len(sizes) - rapid.IntRange(0, len(sizes)).Draw(t, "offsetFromEnd")
					sizes = slices.Insert(sizes, index, rapid.IntRange(1, fullRecordBytes-1).Draw(t, "shortRecordBytes"))
				}
				for i, size := range sizes {
					if _, err := io.MultiWriter(server, &sent).Write(bytes.Repeat([]byte{byte(i)}, size)); err != nil {
						t.Fatal(err)
					}
				}
				if len(sizes) > 0 && sizes[len(sizes)-1] >= fullRecordBytes {
					time.Sleep(flushDelay)
				}
				if synctest.Wait(); !bytes.Equal(received.Bytes(), sent.Bytes()) {
					t.Fatalf("burst %d: the %d bytes received differ from the %d sent", burst, received.Len(), sent.Len())
				}
			}
		})
	})
	if maxReadBytes < maxPendingBytes || maxReadBytes > maxPendingBytes+2*fullRecordBytes {
		t.Errorf("the largest write had %d bytes, expected %d plus at most two records", maxReadBytes, maxPendingBytes)
	}
}

func TestCoalescingConnFailsWritesAfterFailedFlush(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, _ := newCoalescingPipe(t)
		_, err := server.Write(make([]byte, fullRecordBytes))
		if err := errors.Join(err, server.SetWriteDeadline(time.Now().Add(time.Second))); err != nil {
			t.Fatal(err)
		}
		time.Sleep(2 * time.Second)
		// The buffered bytes were lost, so later writes must fail even after the deadline is cleared.
		if err := server.SetWriteDeadline(time.Time{}); err != nil {
			t.Fatal(err)
		}
		if _, err := server.Write([]byte("more")); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("Write returned %v, expected %v", err, os.ErrDeadlineExceeded)
		}
	})
}
