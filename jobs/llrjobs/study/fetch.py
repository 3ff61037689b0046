"""The ``fetch`` block of a study."""

from pathlib import PurePosixPath
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator, model_validator

from llrcore.io import urls
from llrcore.settings import Index, Settings

KEY_VARIABLE = "TNG_API_KEY"
TAR_ENDINGS = (".tgz", ".tar.gz")

_LOOPBACK = ("127.0.0.1", "::1", "localhost")


def web_address(url: str) -> str:
    """Return a URL without its last slash, or raise `ValueError`."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("expected a URL that starts with https:// or http://")
    if "@" in parts.netloc or parts.query or parts.fragment or not url.isprintable():
        raise ValueError("expected a URL without a user, a password or a query")
    return url.rstrip("/")


WebAddress = Annotated[str, AfterValidator(web_address)]


class CatalogFetch(Settings):
    """Tables that have a public address. They are downloaded first, since they choose the images."""

    into: str
    """The folder or bucket prefix that receives them."""
    files: dict[Annotated[str, Field(pattern=r"^\w[\w.+-]*$")], WebAddress]
    """The name of each file under `into`, and its address. If that ends in `.tgz` or `.tar.gz`, the file of
    this name is taken out of the tar file."""

    @field_validator("files")
    @classmethod
    def _keep_their_packing(cls, files: dict[str, str]) -> dict[str, str]:
        for name, url in files.items():
            ending = PurePosixPath(urlsplit(url).path).suffix
            if not urlsplit(url).path:
                raise ValueError(f"{url} is not the address of a file")
            if ending in (".gz", ".bz2") and not (url.endswith(TAR_ENDINGS) or name.endswith(ending)):
                raise ValueError(f"{name} is stored as it comes, so name it {name}{ending}")
        return files


class SdssFetch(Settings):
    """The SDSS images of the observed galaxies that pass their `cuts`, in the survey's band.

    A galaxy's field is given by the catalogue's `run`, `rerun`, `camcol` and `field`, or by an `id` that is a
    photometric objID.
    """

    into: str
    """The folder or bucket prefix that receives them. Whole fields keep the archive's own tree."""
    release: Literal["dr7", "dr14", "dr17"]
    """`dr7` gives fpC images, and the later releases give calibrated frames. A DR7 catalogue can fetch
    frames, but a later catalogue cannot fetch `dr7`."""
    keep: Literal["fields", "cutouts"] = "fields"
    """`fields` stores whole fields, for the `observed` entries that have `fields`. `cutouts` stores only
    `cutouts/ID.fits`, for those that have `images` and a `catalog`; the galaxy's PSF is in the HDU `PSF`."""
    sky_frames: Index = 100
    """With `keep: cutouts`, how many whole frames to store as well, for the study's `sky`."""
    url: WebAddress | None = None
    """A mirror, in place of `http://das.sdss.org/imaging` or `https://data.sdss.org/sas/RELEASE/eboss`."""

    @model_validator(mode="after")
    def _cuts_frames(self) -> Self:
        if self.keep == "cutouts" and self.release == "dr7":
            raise ValueError("`keep: cutouts` needs calibrated frames: set `release: dr17`")
        return self


class SimulationFetch(Settings):
    """One snapshot of TNG or Illustris: its group catalogue, and then the subhalos that pass the `cuts`."""

    into: str
    """The folder or bucket prefix that receives them. It can hold several snapshots of one simulation."""
    simulation: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]
    """Its name in the web API, such as `TNG50-1`, `TNG100-1` or `Illustris-1`."""
    snapshot: Index
    """The snapshot's number. At z = 0.0485 that is 95 in TNG and 131 in Illustris."""
    images: Literal["sdss", "pogs", "sunrise", "hsc", "particles", "particles_and_gas", "none"] = "sdss"
    """What to download of each subhalo, into `IMAGES/snapnum_NNN/data/`: SKIRT cubes for SDSS or Pan-STARRS,
    a Sunrise file, four realistic HSC views, its stars, or its stars and gas."""
    group_catalog: bool = True
    """Whether to download the group catalogue, as `groups_NNN/fof_subhalo_tab_NNN.K.hdf5`."""
    url: WebAddress = "https://www.tng-project.org/api"
    """The root of the web API, which is sent the key in `TNG_API_KEY`. It must start with `https://`, unless
    the server is on this machine."""

    @field_validator("url")
    @classmethod
    def _is_private(cls, url: str) -> str:
        if url.lower().startswith("http:") and urlsplit(url).hostname not in _LOOPBACK:
            raise ValueError("the API key would travel unencrypted: use https://")
        return url


class Fetch(Settings):
    """What `llr fetch` downloads."""

    catalogs: CatalogFetch | None = None
    """Tables, from any web address."""
    sdss: SdssFetch | None = None
    """The observed galaxies' images, from SDSS."""
    simulations: dict[str, SimulationFetch] = Field(default_factory=dict)
    """Snapshots from the IllustrisTNG web API. Each key is the name of one of the study's simulations."""
    connections: Annotated[int, Field(ge=1, le=16)] = 4
    """How many files are downloaded at once."""
    retries: Annotated[int, Field(ge=0, le=20)] = 6
    """How many more times a file is requested if it fails to arrive."""

    def resolved(self, base: str) -> Self:
        """Return a copy whose relative destinations start from the folder ``base``."""

        def placed(entry: CatalogFetch | SdssFetch | SimulationFetch | None) -> Settings | None:
            return entry and entry.model_copy(update={"into": urls.resolve(entry.into, base)})

        simulations = {name: placed(entry) for name, entry in self.simulations.items()}
        return self.model_copy(
            update={"catalogs": placed(self.catalogs), "sdss": placed(self.sdss), "simulations": simulations}
        )
