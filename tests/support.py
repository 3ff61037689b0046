"""What tests need from outside the repository."""

import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[1]


def require(condition, reason):
    """Skip when something a test needs is absent; in CI, where all of it must be there, fail."""
    if not condition:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def real_data():
    """Return the folder of real survey and simulation files."""
    folder = Path(os.environ.get("LLR_SHARED", REPOSITORY.parent / "shared")).resolve() / "data"
    require(folder.is_dir(), "the real sample files are absent: set LLR_SHARED")
    return folder


def program(name):
    """Return the path of a program that `make test` installed, or that is on PATH."""
    path = shutil.which(name, path=f"{REPOSITORY / '.tools' / 'bin'}{os.pathsep}{os.environ['PATH']}")
    require(path, f"{name} is not installed: `make test` installs it where micromamba is available")
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def llr(*arguments, code=0, **options):
    """Run the command as a user would. It must exit with ``code`` and show no traceback."""
    command = [Path(sys.executable).with_name("llr"), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=1200, check=False, **options)
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def eventually(attempt, what, seconds=120, pause=0.2):
    """Return the first true result of a call that fails until a server has caught up."""
    deadline, error = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if result := attempt():
                return result
        except (OSError, RuntimeError) as caught:
            error = caught
        time.sleep(pause)
    raise TimeoutError(f"{what}: {error}")


def fetch(url):
    try:
        with urllib.request.urlopen(url) as response:
            return response.read().decode()
    except urllib.error.HTTPError as error:
        error.close()  # it holds the socket of a server that is not ready yet
        raise


class Minio:
    """An S3 server on loopback, which keeps its port and its data when it is killed and started again."""

    def __init__(self, folder):
        self.port, self._process = free_port(), None
        self._command = [program("minio"), "server", folder / "data", "--certs-dir", folder / "certs"]
        self.variables = {
            "AWS_ACCESS_KEY_ID": "testkey",
            "AWS_SECRET_ACCESS_KEY": "testsecret",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
        }

    def start(self):
        settings = {"MINIO_ROOT_USER": "testkey", "MINIO_ROOT_PASSWORD": "testsecret"}
        settings |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
        self._process = subprocess.Popen(
            [*self._command, "--address", f"127.0.0.1:{self.port}", "--quiet"],
            env=os.environ | settings,
            stdout=subprocess.DEVNULL,
        )
        eventually(lambda: fetch(f"http://127.0.0.1:{self.port}/minio/health/cluster") is not None, "MinIO")

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()
