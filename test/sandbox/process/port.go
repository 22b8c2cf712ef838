package process

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

// This range is below the ephemeral port ranges of Linux and macOS, so no outgoing connection takes a port while its
// process restarts.
const (
	firstPort       = 20000
	portCount       = 12000
	maxPortAttempts = 100
)

// Port is a reserved loopback TCP port.
type Port struct {
	Number int
	// udpLock binds the UDP port of the same number, which prevents other sandboxes from reserving this port.
	udpLock net.PacketConn
}

// ReservePort finds a free port and reserves it until Release.
func ReservePort() (*Port, error) {
	var err error
	for range maxPortAttempts {
		port := &Port{Number: firstPort + rand.IntN(portCount)}
		if err = port.tryReserve(); err == nil {
			return port, nil
		}
	}
	return nil, fmt.Errorf("finding a free loopback port: %w", err)
}

func (p *Port) tryReserve() (err error) {
	if p.udpLock, err = net.ListenPacket("udp", p.Address()); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", p.Address())
	if err != nil {
		p.Release()
		return err
	}
	return listener.Close()
}

// Address returns 127.0.0.1 and the port.
func (p *Port) Address() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(p.Number)) }

// Release cancels the reservation.
func (p *Port) Release() { _ = p.udpLock.Close() }
