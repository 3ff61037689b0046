"""A real node, inside the namespaces of isolate.sh: containerd, a kubelet and the scheduler."""

import json
import subprocess
from pathlib import Path

from cluster.driver import Attempt, main_of
from support import REPOSITORY, eventually, program

BRIDGE = "10.88.0.1"
IMAGE = "localhost/galaxy-llr"

_CONTAINERD = """
version = 2
[plugins."io.containerd.internal.v1.opt"]
path = "/var/lib/containerd-opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/llr-pause:test"
disable_apparmor = true
disable_cgroup = true
restrict_oom_score_adj = true
cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "{folder}" }}
"""
_NETWORK = {
    "type": "bridge",
    "bridge": "pods",
    "ipam": {"type": "host-local", "subnet": f"{BRIDGE[:-1]}0/24"},
}
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "address": "127.0.0.1",
    "healthzPort": 0,
    # For port-forwarding: the API server has no client certificate.
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "resolvConf": "",
    "volumePluginDir": "/var/lib/volume-plugins",
    "protectKernelDefaults": True,
    "makeIPTablesUtilChains": False,
    # The node shares a machine, and manages none of its memory or disk.
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "oomScoreAdj": 0,
    "localStorageCapacityIsolation": False,
    "imageGCHighThresholdPercent": 100,
    "evictionHard": {"memory.available": "0%", "nodefs.available": "0%", "imagefs.available": "0%"},
}


def start_node(plane):
    """Join this machine to a control plane. It offers one GPU, which does not exist."""
    folder, admin = plane.folder, plane.kubeconfig("admin")
    (folder / "containerd.toml").write_text(_CONTAINERD.format(folder=folder))
    (folder / "pods.conflist").write_text(
        json.dumps({"cniVersion": "0.4.0", "name": "pods", "plugins": [_NETWORK]})
    )
    (folder / "kubelet.yaml").write_text(json.dumps(_KUBELET))
    plane.serve("containerd", config="containerd.toml")
    eventually(Path("/run/containerd/containerd.sock").exists, "containerd")
    images = [program("ctr"), "--namespace=k8s.io", "images"]
    for name in ("llr-pause", "llr-minio", "galaxy-llr"):
        subprocess.run([*images, "import", REPOSITORY / "build" / "pods" / f"{name}.tar"], check=True)
    # The CPU image under the other's name is what a pod that cannot use its GPU looks like.
    subprocess.run([*images, "tag", f"{IMAGE}:test", f"{IMAGE}:test-cuda"], check=True)

    common = {"kubeconfig": admin, "secure_port": 0, "leader_elect": "false"}
    plane.serve("kube-scheduler", **common)
    plane.serve(
        "kube-controller-manager",
        **common,
        root_ca_file=plane.certificate,
        flex_volume_plugin_dir=folder / "flex",
    )
    plane.serve("kubelet", config="kubelet.yaml", kubeconfig=admin, node_ip=BRIDGE)
    eventually(lambda: plane.kubectl("wait", "--for=condition=Ready", "node/localhost"), "the kubelet")
    gpu = json.dumps({"status": {"capacity": {"nvidia.com/gpu": "1"}}})
    plane.kubectl("patch", "node", "localhost", "--subresource=status", f"--patch={gpu}")


class Pods:
    """Runs each pod on the node. The first whose log says ``preempt_at`` is deleted."""

    def __init__(self, namespace, preempt_at=None):
        self._namespace, self._preempt_at = namespace, [preempt_at] if preempt_at else []

    def __call__(self, pod, paths):
        metadata = self._namespace.create(pod)["metadata"]
        name, uid = metadata["name"], metadata["uid"]

        def log():
            files = Path("/var/log/pods").glob(f"*_{uid}/main/0.log")
            return "".join(
                line.split(" ", 3)[3]
                for file in files
                for line in file.read_text().splitlines(True)
                if " stderr " in line[:50]
            )

        def ended():
            if any(words in log() for words in self._preempt_at):
                self._preempt_at.clear()
                return {"exitCode": None}
            statuses = self._namespace.get("pod", name)["status"].get("containerStatuses", [])
            return next((one["state"].get("terminated") for one in statuses if one["name"] == "main"), None)

        code = eventually(ended, f"the pod {main_of(pod)['args']}", seconds=1800, pause=1)["exitCode"]
        # The `wait` container is still running, so the volume is still there.
        scratch = Path("/var/lib/kubelet/pods", uid, "volumes", "kubernetes.io~empty-dir", "scratch")
        files = {path: (scratch / Path(path).relative_to("/tmp")).read_text() for path in paths if code == 0}
        attempt = Attempt(pod, code, log(), files)
        self._namespace.kubectl("delete", "pod", name, "--grace-period=1")
        return attempt
