"""What is known of each survey's public images. docs/surveys.md says how far each has been tested."""

from dataclasses import dataclass
from typing import Literal

PresetName = Literal["sdss", "legacy", "hsc", "panstarrs", "euclid", "jwst"]


@dataclass(frozen=True)
class Preset:
    """``bands`` starts with the default. What is empty or None differs between images."""

    name: str
    bands: tuple[str, ...]
    pixel_scale_arcsec: float | None
    zero_point_mag: float | None = None


PRESETS: dict[str, Preset] = {
    "sdss": Preset("SDSS", ("r", "u", "g", "i", "z"), 0.396),
    "legacy": Preset("Legacy Surveys", ("r", "g", "i", "z"), 0.262, 22.5),
    "hsc": Preset("HSC", ("i", "g", "r", "z", "y"), 0.168, 27.0),
    "panstarrs": Preset("Pan-STARRS", ("r", "g", "i", "z", "y"), 0.25),
    "euclid": Preset("Euclid", ("VIS", "Y", "J", "H"), 0.1),
    "jwst": Preset("JWST", (), None),
}
