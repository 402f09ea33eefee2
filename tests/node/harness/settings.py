"""The node's addresses, and the settings of its programs. The addresses exist only in the node's network namespace."""

NAME = "node"
ADDRESS = "10.200.0.1"
# There is no kube-proxy, so these two servers listen on their Services' own addresses.
API_ADDRESS, DNS_ADDRESS = "10.96.0.1", "10.96.0.10"
TEMPORAL_PORT = 7233
PODS = "10.244.0.0/24"
PAUSE_IMAGE = "localhost/pause:1"

API_SERVER_FLAGS = ("--kubelet-preferred-address-types=InternalIP",)
CONTROLLER_FLAGS = (
    "--controllers=endpoint,endpointslice,root-ca-cert-publisher,persistentvolume-binder,pv-protection,job",
    "--root-ca-file=certs/apiserver.crt",
)

# A user namespace may not write cgroups, load profiles or lower an OOM score. So resource limits are not enforced.
CONTAINERD = f"""
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE_IMAGE}"
disable_cgroup = true
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "/etc/cni/net.d"
"""

CNI = {
    "cniVersion": "1.0.0",
    "name": "pods",
    "plugins": [
        {
            "type": "bridge",
            "bridge": "pods",
            "isDefaultGateway": True,
            "ipam": {"type": "host-local", "ranges": [[{"subnet": PODS}]]},
        }
    ],
}

KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "address": ADDRESS,
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "clusterDNS": [DNS_ADDRESS],
    "clusterDomain": "cluster.local",
    "resolvConf": "",
    # Only this network namespace reaches it.
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "featureGates": {"KubeletInUserNamespace": True},
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "localStorageCapacityIsolation": False,
    "makeIPTablesUtilChains": False,
    # The host's disk and memory are no reason to evict a pod, or to drop an image that cannot be pulled again.
    "evictionHard": {"memory.available": "0%"},
    "imageGCHighThresholdPercent": 100,
}


def corefile(kubeconfig):
    """It forwards nothing, and keeps no answer for longer than a second."""
    return f"""
cluster.local {{
    bind {DNS_ADDRESS}
    errors
    kubernetes {{
        kubeconfig {kubeconfig} sandbox
        ttl 1
    }}
}}
"""
