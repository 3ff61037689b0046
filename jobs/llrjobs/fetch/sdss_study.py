"""The folder that ``llr init sdss`` writes."""

import json
import shlex
from dataclasses import dataclass

from llrcore.columns import MASS, REDSHIFT
from llrcore.errors import InputError
from llrcore.io import urls
from llrcore.io.frames import to_csv
from llrcore.surveys.sdss_cutouts import PSF_HDU
from llrjobs.fetch import sdss, sdss_sample
from llrjobs.fetch.batch import Size, size_left
from llrjobs.fetch.skyserver import SkyServer
from llrjobs.study.schema import EDITOR_LINE, SCHEMA_FILE, schema_text
from llrjobs.study.settings import load_study

_SAMPLE, _QUERY = "sample.csv", "sample.sql"
_ORIGIN = "# Written by: "


@dataclass(frozen=True)
class SdssStudy:
    """A study of so many random ``galaxies``, whose images come from the mirror ``sas`` if there is one."""

    folder: str
    galaxies: int
    seed: int
    sas: str | None

    @property
    def url(self) -> str:
        return f"{self.folder}/study.yaml"

    def is_written(self) -> bool:
        """Say whether the folder has this study, which its user may since have edited.

        Raises
        ------
        InputError
            If it has another.
        """
        if not urls.stat(self.url):
            return False
        lines = urls.read(self.url).decode(errors="replace").splitlines()
        command = next((line.removeprefix(_ORIGIN) for line in lines if line.startswith(_ORIGIN)), None)
        if command != self._command:
            again = f", or give its options again: `{command}`" if command else ""
            raise InputError(f"{self.url} is another study. Choose another folder{again}.")
        return True

    def write(self, skyserver: str) -> int:
        """Query the population, write the sample and then the study, and return the population's size."""
        with SkyServer(skyserver) as server:
            population = sdss_sample.population(server)
        files = {
            _SAMPLE: to_csv(sdss_sample.drawn(population, self.galaxies, self.seed)),
            _QUERY: sdss_sample.query().encode(),
        }
        for name, content in files.items():
            if urls.stat(url := f"{self.folder}/{name}") and urls.read(url) != content:
                raise InputError(f"{url} is not this study's, and would be replaced. Choose another folder.")
        files |= {
            SCHEMA_FILE: schema_text().encode(),
            urls.name(self.url): self._text(len(population)).encode(),
        }
        for name, content in files.items():
            urls.write(f"{self.folder}/{name}", content)
        return len(population)

    def size_left(self) -> Size:
        """Estimate what `llr fetch` has yet to download of SDSS."""
        study = load_study(self.url)
        return size_left(sdss.batches(study.fetch.sdss, study) if study.fetch and study.fetch.sdss else [])

    @property
    def _command(self) -> str:
        mirror = f" --sas {shlex.quote(self.sas)}" if self.sas else ""
        return f"llr init sdss DIR --galaxies {self.galaxies} --seed {self.seed}{mirror}"

    def _text(self, population: int) -> str:
        mirror = f"\n    url: {json.dumps(self.sas, ensure_ascii=False)}" if self.sas else ""
        return f"""\
{EDITOR_LINE}
{_ORIGIN}{self._command}
#
# {_SAMPLE} is a random sample of the {population:,} SDSS galaxies that {_QUERY} selects.
# Its stellar masses and star formation rates are those of MPA-JHU, for a Kroupa IMF.
name: sdss
seed: {self.seed}
survey: sdss

observed:
  images: data/{sdss.CUTOUTS}/*.fits
  psf_hdu: {PSF_HDU} # SDSS's psField model at the galaxy
  catalog: {_SAMPLE}
  cuts: # the query has applied these already; you can narrow them
    {MASS}: [{sdss_sample.LEAST_LOG_MASS}, null]
    {REDSHIFT}: {list(sdss_sample.REDSHIFTS)}

sky:
  fields: data/photoObj/frames/301/*/*/frame-*.fits.bz2
sky_patches: 10000

fetch:
  sdss:
    into: data
    release: dr17
    keep: cutouts{mirror}
"""
