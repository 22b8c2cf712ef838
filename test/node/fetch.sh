#!/bin/sh
# fetch.sh OUTPUT_DIRECTORY unpacks the node's programs into OUTPUT_DIRECTORY, and installs nothing on the host. It
# needs micromamba and Debian's package lists (`apt-get update`).
set -eu
output_directory=$1
packaging_directory=$(cd "$(dirname "$0")/../tools/packaging" && pwd)
kubernetes_version=1.34.3
helm3_version=3.19.0
upstream_version=v0.9.1
# The upstream server needs a newer Go than this module does.
upstream_toolchain=go1.27.3

rm -rf "$output_directory"
mkdir -p "$output_directory/images" "$output_directory/debian"
micromamba create --yes --quiet --prefix "$output_directory/kubernetes" --channel conda-forge \
	etcd "kubernetes-server=$kubernetes_version" "kubernetes-node=$kubernetes_version" "kubernetes-client=$kubernetes_version"
micromamba create --yes --quiet --prefix "$output_directory/helm3" --channel conda-forge "kubernetes-helm=$helm3_version"

# The server that the migration tests start from.
GOTOOLCHAIN=$upstream_toolchain CGO_ENABLED=0 GOBIN=$output_directory/upstream \
	go install -gcflags=all=-dwarf=false -ldflags='-s -w' "sigs.k8s.io/metrics-server/cmd/metrics-server@$upstream_version"
go run -C "$packaging_directory" ./image -name localhost/plimsoll/upstream:test \
	-archive "$output_directory/images/upstream.tar" "$(go env GOARCH)=$output_directory/upstream/metrics-server"

cd "$output_directory/debian"
apt-get download busybox-static containerd containernetworking-plugins runc
for package in *.deb; do
	dpkg --extract "$package" .
	rm "$package"
done

# build_busybox_image NAME ENTRYPOINT. BusyBox selects its applet by file name, and its shell has the others built in.
build_busybox_image() {
	go run -C "$packaging_directory" ./image -name "localhost/plimsoll/$1:test" -entrypoint "$2" \
		-archive "$output_directory/images/$1.tar" "$(go env GOARCH)=$(find "$output_directory/debian" -type f -path '*/bin/busybox')"
}
build_busybox_image pause "/bin/sleep 365d"
build_busybox_image busybox /bin/sh
