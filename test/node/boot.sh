#!/bin/bash
# boot.sh STATE CGROUP COMMAND... runs as PID 1 in the namespaces that with-node.sh creates.
set -euo pipefail
[ $$ = 1 ] || { echo "boot.sh: use with-node.sh" >&2 && exit 1; }
state_directory=$1 cgroup=$2
shift 2

repository_root=$(cd "$(dirname "$0")/../.." && pwd)
programs_directory=$repository_root/bin/node
config_directory=$repository_root/test/node/config
log_directory=$repository_root/bin/node/log
pki_directory=/var/lib/pki node_address=192.0.2.1
export PATH=$repository_root/bin:$programs_directory/kubernetes/bin:$programs_directory/debian/usr/bin:$programs_directory/debian/usr/sbin:$PATH
export PLIMSOLL_NODE=1 KUBECONFIG=$pki_directory/super-admin.conf KUBECACHEDIR=/run/kubectl no_proxy='*' NO_PROXY='*'

# Mounts private directories over the default paths of the node's programs.
isolate_files() {
	mount -t tmpfs tmpfs /run
	for directory in lib log; do
		mkdir "$state_directory/$directory"
		mount --bind "$state_directory/$directory" "/var/$directory"
	done
	ln -s "$config_directory" /run/config
	ln -s "$programs_directory/debian/usr/lib/cni" /run/cni-plugins
}

# These sysctls are host-wide, and the kubelet overwrites any that differs from its expected value. Bind-mount files
# with the expected values over them, and make the others read-only.
protect_sysctls() {
	mount --bind -o ro /proc/sys/kernel /proc/sys/kernel
	mount --bind -o ro /proc/sys/vm /proc/sys/vm
	while read -r setting value; do
		override_file=$(mktemp -p /run)
		echo "$value" >"$override_file"
		mount --bind "$override_file" "/proc/sys/$setting"
	done <<-END
		kernel/panic 10
		kernel/panic_on_oops 1
		vm/overcommit_memory 1
		vm/panic_on_oom 0
	END
	mount --make-rshared /
}

# There is no kube-proxy. Pods reach the API server because its cluster IP is assigned to the node.
set_up_network() {
	hostname node
	ip link set lo up
	ip link add uplink up type bridge
	ip address add $node_address/24 dev uplink
	ip address add 10.96.0.1/32 dev uplink
}

# start_daemon PROGRAM FLAG... runs PROGRAM in the background, in the node's cgroup.
start_daemon() {
	(
		for procs_file in /sys/fs/cgroup/*/"$cgroup"/system/cgroup.procs; do
			echo 0 >"$procs_file"
		done
		exec "$@"
	) >"$log_directory/$1.log" 2>&1 </dev/null &
}

wait_until() {
	local deadline=$((SECONDS + 180))
	until "$@" >"$log_directory/wait_until.log" 2>&1; do
		[ $SECONDS -lt $deadline ] || { echo "boot.sh: timed out waiting for '$*'; see $log_directory" >&2 && exit 1; }
		sleep 0.5
	done
}

issue_credentials() {
	local cluster_flags=(--cert-dir="$pki_directory" --apiserver-advertise-address="$node_address" --kubernetes-version="$(kubeadm version -o short)")
	kubeadm init phase certs all "${cluster_flags[@]}"
	kubeadm init phase kubeconfig all "${cluster_flags[@]}" --kubeconfig-dir=$pki_directory --apiserver-bind-port=443
} >"$log_directory/kubeadm.log" 2>&1

start_control_plane() {
	start_daemon etcd --data-dir=/run/etcd
	start_daemon kube-apiserver --etcd-servers=http://localhost:2379 \
		--advertise-address=$node_address --secure-port=443 --service-cluster-ip-range=10.96.0.0/12 \
		--tls-cert-file=$pki_directory/apiserver.crt --tls-private-key-file=$pki_directory/apiserver.key \
		--client-ca-file=$pki_directory/ca.crt --authorization-mode=Node,RBAC \
		--service-account-issuer=https://kubernetes.default.svc \
		--service-account-key-file=$pki_directory/sa.pub --service-account-signing-key-file=$pki_directory/sa.key \
		--kubelet-preferred-address-types=InternalIP \
		--kubelet-client-certificate=$pki_directory/apiserver-kubelet-client.crt --kubelet-client-key=$pki_directory/apiserver-kubelet-client.key \
		--enable-aggregator-routing \
		--proxy-client-cert-file=$pki_directory/front-proxy-client.crt --proxy-client-key-file=$pki_directory/front-proxy-client.key \
		--requestheader-client-ca-file=$pki_directory/front-proxy-ca.crt --requestheader-allowed-names=front-proxy-client \
		--requestheader-username-headers=X-Remote-User --requestheader-group-headers=X-Remote-Group \
		--requestheader-extra-headers-prefix=X-Remote-Extra-
	wait_until kubectl get --raw /readyz
	kubectl create clusterrolebinding kubelet-client --clusterrole=system:kubelet-api-admin --user=kube-apiserver-kubelet-client >/dev/null
	start_daemon kube-controller-manager --kubeconfig=$pki_directory/controller-manager.conf --leader-elect=false --secure-port=0 \
		--use-service-account-credentials --service-account-private-key-file=$pki_directory/sa.key --root-ca-file=$pki_directory/ca.crt \
		--flex-volume-plugin-dir=/run/volume-plugins
	start_daemon kube-scheduler --kubeconfig=$pki_directory/scheduler.conf --leader-elect=false --secure-port=0
}

start_node() {
	start_daemon containerd --config="$config_directory/containerd.toml"
	for archive in "$programs_directory"/images/*.tar "$repository_root/dist/metrics-server.tar"; do
		wait_until ctr --namespace=k8s.io images import "$archive"
	done
	start_daemon kubelet --config="$config_directory/kubelet.yaml" --kubeconfig=$pki_directory/kubelet.conf --node-ip=$node_address
	wait_until kubectl wait --for=condition=Ready node/node
	wait_until kubectl get serviceaccount default
}

mkdir -p "$log_directory"
isolate_files
protect_sysctls
set_up_network
issue_credentials
start_control_plane
start_node
"$@"
