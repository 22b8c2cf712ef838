apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509:
    clientCAFile: /var/lib/pki/ca.crt
# The API server's certificate is valid for this node's name and address, and is signed by the cluster's CA.
tlsCertFile: /var/lib/pki/apiserver.crt
tlsPrivateKeyFile: /var/lib/pki/apiserver.key
cgroupRoot: /plimsoll-node
volumePluginDir: /run/volume-plugins

# The kubelet must not manage the host's memory, disks, firewall or resolver.
failSwapOn: false
oomScoreAdj: 0
evictionHard:
  memory.available: "0%"
imageGCHighThresholdPercent: 100
makeIPTablesUtilChains: false
resolvConf: ""
