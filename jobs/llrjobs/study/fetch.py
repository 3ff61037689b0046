"""The ``fetch`` block of a study. docs/how-to/fetch.md describes each key."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator

from llrcore.io import urls
from llrcore.settings import Index, Settings

KEY_VARIABLE = "TNG_API_KEY"

_LOOPBACK = ("127.0.0.1", "::1", "localhost")


def _web_root(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("expected a URL that starts with https:// or http://")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("expected a URL without a user, a password or a query")
    return url.rstrip("/")


WebRoot = Annotated[str, AfterValidator(_web_root)]


class SdssFetch(Settings):
    """The fields that the observed catalogues need. ``into`` mirrors the tree under ``url``."""

    into: str
    release: Literal["dr7", "dr14"]
    url: WebRoot | None = None


class SimulationFetch(Settings):
    """One snapshot's group catalogue, and the images or particles of the subhalos that a study keeps."""

    into: str
    simulation: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]
    snapshot: Index
    images: Literal["sdss", "pogs", "sunrise", "hsc", "particles", "particles_and_gas", "none"] = "sdss"
    group_catalog: bool = True
    url: WebRoot = "https://www.tng-project.org/api"

    @field_validator("url")
    @classmethod
    def _is_private(cls, url: str) -> str:
        if url.lower().startswith("http:") and urlsplit(url).hostname not in _LOOPBACK:
            raise ValueError("the API key would travel unencrypted: use https://")
        return url


class Fetch(Settings):
    """What ``llr fetch`` downloads. The keys of ``simulations`` are those of the study's simulations."""

    sdss: SdssFetch | None = None
    simulations: dict[str, SimulationFetch] = Field(default_factory=dict)
    connections: Annotated[int, Field(ge=1, le=16)] = 4
    retries: Annotated[int, Field(ge=0, le=20)] = 6

    def resolved(self, base: str) -> Self:
        """Return a copy whose relative destinations start from the folder ``base``."""

        def placed(entry: SdssFetch | SimulationFetch) -> Settings:
            return entry.model_copy(update={"into": urls.resolve(entry.into, base)})

        simulations = {name: placed(entry) for name, entry in self.simulations.items()}
        return self.model_copy(update={"sdss": self.sdss and placed(self.sdss), "simulations": simulations})
