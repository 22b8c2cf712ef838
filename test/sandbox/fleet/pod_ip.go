package fleet

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"strconv"
	"sync"
)

const (
	// Pod IPs come from the subnets 127.1.0.0/16 to 127.254.0.0/16. That excludes the nodes' 127.0.0.1, local resolvers
	// such as 127.0.0.53, and the broadcast address.
	subnetCount = 254
	// subnetLockBasePort plus a subnet's second octet is the UDP port that locks it. The range is below that of
	// process.ReservePort.
	subnetLockBasePort = 19000
)

// podIPs is shared by all fleets of the process, because MarkRunning allocates without a Fleet.
var podIPs ipAllocator

// ipAllocator allocates loopback addresses that are unique among all processes of the machine.
type ipAllocator struct {
	mu     sync.Mutex
	lastIP netip.Addr
	subnet netip.Prefix
	// subnetLocks stay open until the process exits.
	subnetLocks []net.PacketConn
}

// allocate returns an unused address. It panics if all subnets are locked.
func (a *ipAllocator) allocate() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.subnet.Contains(a.lastIP.Next()) {
		a.lockSubnet()
	}
	a.lastIP = a.lastIP.Next()
	return a.lastIP.String()
}

func (a *ipAllocator) lockSubnet() {
	var err error
	for _, index := range rand.Perm(subnetCount) {
		octet := index + 1
		var lock net.PacketConn
		if lock, err = net.ListenPacket("udp", net.JoinHostPort(loopbackIP, strconv.Itoa(subnetLockBasePort+octet))); err == nil {
			a.subnetLocks = append(a.subnetLocks, lock)
			a.lastIP = netip.AddrFrom4([4]byte{127, byte(octet), 0, 0})
			a.subnet = netip.PrefixFrom(a.lastIP, 16)
			return
		}
	}
	panic(fmt.Errorf("locking one of %d loopback subnets for pod IPs: %w", subnetCount, err))
}
