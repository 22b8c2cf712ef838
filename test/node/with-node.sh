#!/bin/bash
# with-node.sh COMMAND... runs a command as the administrator of a real one-node cluster, then removes the cluster.
#
# The cluster and COMMAND run in new network, mount, PID, UTS and IPC namespaces. They cannot reach another host or
# change a host setting, and the kernel kills all their processes when PID 1 exits. This needs root, cgroup v1 and the
# build outputs of `make test-node`. Logs are kept in bin/node/log.
set -euo pipefail
script_directory=$(cd "$(dirname "$0")" && pwd)
# Must match cgroupRoot in config/kubelet.yaml.
cgroup=plimsoll-node

exit_with_error() {
	echo "with-node.sh: $1" >&2
	exit 1
}

create_cgroups() {
	for hierarchy in /sys/fs/cgroup/*/; do
		mkdir -p "$hierarchy$cgroup"
	done
	# A new cpuset has no CPUs. clone_children makes child cgroups inherit the parent's.
	cp /sys/fs/cgroup/cpuset/cpuset.{cpus,mems} /sys/fs/cgroup/cpuset/$cgroup/
	echo 1 >/sys/fs/cgroup/cpuset/$cgroup/cgroup.clone_children
	echo 4G >/sys/fs/cgroup/memory/$cgroup/memory.limit_in_bytes
	# The tests compare CPU usage with limits, so the node needs a high CPU weight on a loaded host.
	echo 10240 >/sys/fs/cgroup/cpu/$cgroup/cpu.shares
	for hierarchy in /sys/fs/cgroup/*/; do
		mkdir -p "$hierarchy$cgroup/system"
	done
}

clean_up() {
	for hierarchy in /sys/fs/cgroup/*/; do
		[ ! -d "$hierarchy$cgroup" ] || find "$hierarchy$cgroup" -type d -delete
	done
	rm -rf --one-file-system "$state_directory"
}

[ $# -gt 0 ] || exit_with_error "usage: with-node.sh COMMAND..."
[ "$(id -u)" = 0 ] || exit_with_error "a kubelet needs root"
[ -d /sys/fs/cgroup/memory ] || exit_with_error "the node needs cgroup v1, but this host has only v2"
exec {lock}</sys/fs/cgroup/memory
flock --nonblock "$lock" || exit_with_error "another node is running"

state_directory=$(mktemp -d -t plimsoll-node-XXXXXX)
trap clean_up EXIT
create_cgroups
unshare --net --mount --pid --uts --ipc --mount-proc --fork --kill-child "$script_directory/boot.sh" "$state_directory" "$cgroup" "$@"
