package kubelet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
)

const chunkBytes = 16 << 10

// bodyMemoryLimiter bounds the memory of in-flight responses. A body may grow to unmeteredBodyBytes, enough for the
// compressed response of a node with 200 pods. Beyond that it needs a slot in each tier that it enters. The holder of
// the last tier waits for no other, so the tiers cannot deadlock.
type bodyMemoryLimiter [3]sizeTier

type sizeTier struct {
	maxBytes int
	slots    chan struct{}
}

const unmeteredBodyBytes = 2 * chunkBytes

// newBodyMemoryLimiter allows 40 MiB in total.
func newBodyMemoryLimiter() *bodyMemoryLimiter {
	return &bodyMemoryLimiter{
		{256 << 10, make(chan struct{}, 48)},
		{2 << 20, make(chan struct{}, 6)},
		{maxBodyBytes, make(chan struct{}, 1)},
	}
}

// bodyBuffer holds an undecoded response body. It is read completely before decoding, so a stalled kubelet holds no
// decoder.
type bodyBuffer struct {
	pool             *sync.Pool // of *[chunkBytes]byte
	limiter          *bodyMemoryLimiter
	chunks           []*[chunkBytes]byte
	size, readOffset int
	heldTierCount    int // the number of tiers in which it holds a slot
}

func (b *bodyBuffer) readFrom(ctx context.Context, reader io.Reader) error {
	for {
		if b.size == len(b.chunks)*chunkBytes {
			if err := b.grow(ctx); err != nil {
				return err
			}
		}
		n, err := reader.Read(b.chunks[len(b.chunks)-1][b.size%chunkBytes:])
		b.size += n
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (b *bodyBuffer) grow(ctx context.Context) error {
	capacity := unmeteredBodyBytes
	if b.heldTierCount > 0 {
		capacity = b.limiter[b.heldTierCount-1].maxBytes
	}
	if b.size >= capacity {
		if b.heldTierCount == len(b.limiter) {
			return errTooLarge
		}
		select {
		case b.limiter[b.heldTierCount].slots <- struct{}{}:
			b.heldTierCount++
		case <-ctx.Done():
			return fmt.Errorf("waiting for other large responses to complete: %w", ctx.Err())
		}
	}
	b.chunks = append(b.chunks, b.pool.Get().(*[chunkBytes]byte))
	return nil
}

func (b *bodyBuffer) Read(destination []byte) (int, error) {
	if b.readOffset == b.size {
		return 0, io.EOF
	}
	n := copy(destination[:min(len(destination), b.size-b.readOffset)], b.chunks[b.readOffset/chunkBytes][b.readOffset%chunkBytes:])
	b.readOffset += n
	return n, nil
}

func (b *bodyBuffer) release() {
	for _, chunk := range b.chunks {
		b.pool.Put(chunk)
	}
	for _, held := range b.limiter[:b.heldTierCount] {
		<-held.slots
	}
	*b = bodyBuffer{}
}
