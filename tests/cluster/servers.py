"""Real servers on loopback: Kubernetes' control plane with Argo's CRDs, the Pushgateway and Prometheus."""

import gzip
import json
import secrets
import subprocess
import time
import urllib.parse
from contextlib import ExitStack, contextmanager

import yaml

from support import REPOSITORY, eventually, fetch, free_port, program, real_data, require

CHART = REPOSITORY / "charts" / "galaxy-llr"
ARGO_VERSIONS = ("3.7.18", "4.1.2")
_GROUPS = {"admin": "system:masters", "astronomer": "astronomers", "stranger": "strangers"}


@contextmanager
def serving(folder, name, *arguments, inside=()):
    with (
        open(folder / f"{name}.log", "w") as log,
        subprocess.Popen([*inside, program(name), *arguments], cwd=folder, stdout=log, stderr=log) as server,
    ):
        try:
            yield
        finally:
            server.kill()


class ControlPlane(ExitStack):
    """etcd and kube-apiserver, with RBAC, Pod Security admission and a kubeconfig for each of three users.

    They and their clients run ``inside`` a private network, if one is given.
    """

    def __init__(self, folder, argo_version, inside=()):
        super().__init__()
        self.inside = inside
        self.folder, self.crds = folder, real_data().parent / "cluster" / f"argo-{argo_version}"
        require(self.crds.is_dir(), f"the CRDs of Argo {argo_version} are absent: set LLR_SHARED")
        self.url, self.certificate = f"https://127.0.0.1:{free_port()}", folder / "certs" / "apiserver.crt"
        self.tokens = {user: secrets.token_hex() for user in _GROUPS}

    def start(self, *, with_argo=True):
        for user, token in self.tokens.items():
            cluster = {"server": self.url, "certificate-authority": str(self.certificate)}
            config = {
                "clusters": [{"name": "test", "cluster": cluster}],
                "users": [{"name": user, "user": {"token": token}}],
                "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
                "current-context": "test",
            }
            self.kubeconfig(user).write_text(yaml.safe_dump({"apiVersion": "v1", "kind": "Config", **config}))
        (self.folder / "users.csv").write_text(
            "".join(f"{token},{user},{user},{_GROUPS[user]}\n" for user, token in self.tokens.items())
        )
        subprocess.run([program("openssl"), "genrsa", "-out", self.folder / "signing.key"], check=True)
        etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.serve("etcd", listen_client_urls=etcd, advertise_client_urls=etcd, listen_peer_urls=peer)
        self.serve(
            "kube-apiserver",
            etcd_servers=etcd,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            secure_port=self.url.rpartition(":")[2],
            endpoint_reconciler_type="none",
            cert_dir="certs",
            token_auth_file="users.csv",
            authorization_mode="RBAC",
            service_cluster_ip_range="10.96.0.0/24",
            service_account_issuer=self.url,
            service_account_key_file="signing.key",
            service_account_signing_key_file="signing.key",
        )
        eventually(
            lambda: self.certificate.exists() and self.kubectl("get", "--raw=/readyz"), "kube-apiserver"
        )
        if with_argo:
            self.define(self.crds)
        return self

    def serve(self, name, **flags):
        arguments = (f"--{flag.replace('_', '-')}={value}" for flag, value in flags.items())
        self.enter_context(serving(self.folder, name, *arguments, inside=self.inside))

    def serve_argo(self, namespace):
        """Start an Argo Server at its usual port. It listens on every interface."""
        assert self.inside, "an Argo Server needs a private network"
        self.define(self.crds.with_name("server-crds"))
        self.kubectl("create", "configmap", "workflow-controller-configmap", f"--namespace={namespace}")
        # It finds the cluster for its callers' tokens by the variable, never by --kubeconfig.
        inside = [*self.inside, "env", f"KUBECONFIG={self.kubeconfig('admin')}"]
        flags = ("--secure=false", "--auth-mode=client", "--namespaced", f"--namespace={namespace}")
        self.enter_context(serving(self.folder, "argo", "server", *flags, inside=inside))
        eventually(
            lambda: "started successfully" in (self.folder / "argo.log").read_text(), "the Argo Server"
        )

    def define(self, folder):
        """Install a folder's CRDs."""
        for packed in folder.glob("*.yaml.gz"):
            text = gzip.decompress(packed.read_bytes()).decode()
            self.kubectl("apply", "--server-side", "--filename=-", text=text)
        eventually(lambda: self.kubectl("wait", "--for=condition=Established", "crd", "--all"), "Argo's CRDs")

    def kubeconfig(self, user):
        return self.folder / f"{user}.kubeconfig"

    def kubectl(self, *arguments, text=None):
        return self._run("kubectl", *arguments, f"--cache-dir={self.folder}/cache", text=text)

    def helm(self, *arguments, text=None):
        return self._run("helm", *arguments, text=text)

    def argo(self, *arguments, user):
        return self._run("argo", *arguments, text=None, user=user)

    def _run(self, name, *arguments, text, user="admin"):
        command = [*self.inside, program(name), f"--kubeconfig={self.kubeconfig(user)}", *map(str, arguments)]
        done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout


class Namespace:
    """A new namespace under the restricted profile, or else the one of a ``name``."""

    def __init__(self, plane, name=None):
        self.plane, self.name = plane, name or f"test-{secrets.token_hex(4)}"
        if name:
            return
        manifest = yaml.safe_load((REPOSITORY / "k8s" / "namespace.yaml").read_text())
        manifest["metadata"]["name"] = self.name
        plane.kubectl("create", "--filename=-", text=json.dumps(manifest))

    def kubectl(self, *arguments, text=None):
        return self.plane.kubectl(f"--namespace={self.name}", *arguments, text=text)

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "--output=json"))

    def create(self, document, *options):
        arguments = ("create", "--filename=-", "--validate=strict", "--output=json", *options)
        return json.loads(self.kubectl(*arguments, text=json.dumps(document)))

    def install(self, values):
        """Install or upgrade the chart, after a strict validation that Helm itself does not make."""
        arguments, text = ("galaxy-llr", CHART, f"--namespace={self.name}", "--values=-"), json.dumps(values)
        self.validate(self.plane.helm("template", *arguments, text=text))
        return self.plane.helm("upgrade", "--install", "--disable-openapi-validation", *arguments, text=text)

    def validate(self, manifests):
        options = ("--server-side", "--force-conflicts", "--dry-run=server", "--validate=strict")
        return self.kubectl("apply", "--filename=-", *options, text=manifests)

    def install_with_bucket(self, minio, **values):
        """Install the chart for the group `astronomers`, with MinIO's keys in a Secret."""
        variables = {name: value for name, value in minio.items() if name != "AWS_ENDPOINT_URL"}
        variables["AWS_EC2_METADATA_DISABLED"] = "true"
        self.create(
            {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": variables}
        )
        storage = {"existingSecret": "keys", "endpoint": minio["AWS_ENDPOINT_URL"]}
        self.install({"storage": storage, "submitters": [{"kind": "Group", "name": "astronomers"}], **values})
        return self


class Monitoring(ExitStack):
    """A Pushgateway, and a Prometheus that scrapes it and loads the chart's alerts."""

    def start(self, folder):
        gateway, prometheus = (f"127.0.0.1:{free_port()}" for _ in range(2))
        self.gateway, self._prometheus = f"http://{gateway}", f"http://{prometheus}"
        scrape = {"job_name": "gateway", "honor_labels": True, "static_configs": [{"targets": [gateway]}]}
        config = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "scrape_configs": [scrape],
            "rule_files": [str(CHART / "files" / "alerts.yaml")],
        }
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        for name, address, *options in (
            ("prometheus-pushgateway", gateway, "--persistence.file="),
            ("prometheus", prometheus, "--config.file=prometheus.yml", "--storage.tsdb.path=data"),
        ):
            self.enter_context(serving(folder, name, f"--web.listen-address={address}", *options))
            eventually(lambda address=address: fetch(f"http://{address}/-/ready"), name)
        return self

    def query(self, expression, by):
        """Return the values of a PromQL expression by one label, as of a scrape after this call."""
        now = time.time()
        (scrape,) = eventually(lambda: self._ask(f"timestamp(up) > {now} and up == 1"), "a scrape")
        found = self._ask(expression, time=float(scrape["value"][1]) + 0.002)
        return {one["metric"].get(by, ""): float(one["value"][1]) for one in found}

    def groups(self, output):
        """Return the labels of the gateway's groups for an output, and those under it."""
        stored = json.loads(fetch(f"{self.gateway}/api/v1/metrics"))["data"]
        return [group["labels"] for group in stored if group["labels"].get("output", "").startswith(output)]

    def _ask(self, expression, **options):
        query = urllib.parse.urlencode({"query": expression, **options})
        return json.loads(fetch(f"{self._prometheus}/api/v1/query?{query}"))["data"]["result"]
