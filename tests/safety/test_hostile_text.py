"""Secrets stay out of logs, IDs out of other folders, and nonsense out of reports."""

import os
import subprocess
import sys

import pytest

from builders import PSF, write_fits
from llrcore.errors import InputError, UnusableImageError
from llrcore.io.manifest import FolderWriter
from llrcore.reference import SavedReference
from llrcore.surveys.psf import read_psf
from llrcore.surveys.settings import DeclaredObservation, Survey

SECRETS = {
    "AWS_SECRET_ACCESS_KEY": "wJal/rXUt+nFEMI",
    "AWS_SESSION_TOKEN": "FwoGZXIv",
    "TNG_API_KEY": "0123abcd",
}
LOG = """
import sys
from llrjobs.telemetry import logs
logs.configure()
logs.log.error("%s", sys.argv[1], exc_info=OSError(sys.argv[1]), extra={"fields": {"url": sys.argv[1]}})
"""
CRASH = """
import sys
from llrjobs import cli
def fail():
    raise RuntimeError(sys.argv[1])
cli.app = fail
cli.main()
"""


@pytest.mark.parametrize("form", ["text", "json"])
@pytest.mark.parametrize(("program", "code"), [(LOG, 0), (CRASH, 1)], ids=["logged", "unexpected"])
def test_a_log_hides_the_credentials_that_an_error_quotes(form, program, code):
    quoted = (
        'at "http://me:hunter@2@store:9000/a.fits?X-Amz-Signature=beef&b=cafe" and s3://b/broadband_?.fits'
    )
    done = subprocess.run(
        [sys.executable, "-c", program, " ".join([quoted, *SECRETS.values()])],
        env=os.environ | SECRETS | {"LLR_LOG_FORMAT": form},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == code
    assert [word for word in ("hunter", "beef", "cafe", *SECRETS.values()) if word in done.stderr] == []
    assert "store:9000/a.fits" in done.stderr
    assert "s3://b/broadband_?.fits" in done.stderr


def test_an_id_cannot_name_a_psf_outside_its_folder(tmp_path):
    for name in ("psfs/a/b", "secret"):
        write_fits(tmp_path / f"{name}.fits", PSF)
    declared = DeclaredObservation(psf=f"{tmp_path}/psfs/{{id}}.fits")
    assert read_psf(declared, Survey(), "a/b") == pytest.approx(PSF, abs=1e-6)
    for image_id in ("../secret", f"a::file://{tmp_path}/secret"):
        with pytest.raises(UnusableImageError, match="out of the folder"):
            read_psf(declared, Survey(), image_id)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda saved: [saved], "should be an object"),
        (lambda saved: saved | {"counts": {}}, "counts train field required"),
        (lambda saved: saved | {"network": saved["network"] | {"filters": 10**6}}, "beyond 128 filters"),
    ],
)
def test_a_reference_with_a_senseless_provenance_is_refused(tiny_run, tmp_path, change, message):
    writer = FolderWriter(str(tmp_path), "key")
    reference = SavedReference.at(f"{tiny_run}/reference")
    writer.copy(reference.folder, names=["method.json"])
    writer.write_json("provenance", change(reference.provenance()))
    writer.finish()
    with pytest.raises(InputError, match=message):
        SavedReference.at(str(tmp_path)).provenance()
