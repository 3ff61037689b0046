"""Placing a noise-free galaxy at a redshift."""

import math
from dataclasses import dataclass
from functools import cache

from llrcore.errors import InputError
from llrcore.simulations.view import View, agreed
from llrcore.surveys.settings import DeclaredMock
from llrcore.surveys.units import Unit

_COSMOLOGY_SPREAD = 0.1
"""Two pixel sizes that differ by more than this share cannot both be right in any usual cosmology."""


@dataclass(frozen=True)
class Placement:
    """A stored pixel's size, and the factors on surface brightness and on size that are still to apply."""

    pixel_arcsec: float
    dimming: float = 1
    shrink: float = 1


def place(view: View, declared: DeclaredMock, unit: Unit, url: str) -> Placement:
    """Work out how an image looks from the study's redshift, or else from its own.

    Surface brightness per unit frequency falls as (1 + z)⁻³. There is no K-correction.
    """
    arcsec = agreed(view.pixel_arcsec, declared.pixel_scale_arcsec, "pixel_scale_arcsec", url)
    kpc = agreed(view.pixel_kpc, declared.pixel_scale_kpc, "pixel_scale_kpc", url)
    if not (arcsec or kpc):
        raise InputError(
            f"{url} does not state its pixel size. Set `pixel_scale_arcsec` or `pixel_scale_kpc`."
        )
    rest_frame = _rest_frame(view, declared, url)
    target = declared.redshift or view.redshift
    if arcsec and not rest_frame and target == view.redshift:
        return Placement(arcsec)
    if not target or rest_frame is None:
        needs = [] if target else ["`redshift`, at which to place the galaxy"]
        if rest_frame is None:
            needs.append("`rest_frame`: true if the image still needs cosmological dimming, false if not")
        raise InputError(f"{url} does not say how far away it is seen. Set {', and '.join(needs)}.")
    if rest_frame and not unit.per_arcsec2:
        raise InputError(
            f"`rest_frame` needs a surface brightness, but {url} is in flux per pixel. Set `unit`."
        )

    origin = view.redshift or target
    there, here = (
        _arcsec_per_kpc(z, declared.hubble_km_s_mpc, declared.omega_matter) for z in (origin, target)
    )
    stated = declared.pixel_scale_arcsec or declared.pixel_scale_kpc
    if stated and arcsec and kpc and not math.isclose(arcsec, kpc * there, rel_tol=_COSMOLOGY_SPREAD):
        raise InputError(
            f"The pixels of {url} cannot be both {kpc:.4g} kpc and {arcsec:.4g}″ at redshift {origin:g}. "
            "Remove `pixel_scale_arcsec` or `pixel_scale_kpc`."
        )
    return Placement(
        pixel_arcsec=arcsec or (kpc or 0) * there,
        dimming=((1 if rest_frame else 1 + origin) / (1 + target)) ** 3,
        shrink=here / there,
    )


def _rest_frame(view: View, declared: DeclaredMock, url: str) -> bool | None:
    if view.rest_frame is None:
        return declared.rest_frame
    if declared.rest_frame not in (None, view.rest_frame):
        state = "not yet dimmed" if view.rest_frame else f"already dimmed to redshift {view.redshift:g}"
        raise InputError(f"{url} is {state}. Remove `rest_frame`.")
    return view.rest_frame


@cache
def _arcsec_per_kpc(redshift: float, hubble_km_s_mpc: float, omega_matter: float) -> float:
    from astropy.cosmology import FlatLambdaCDM

    return float(FlatLambdaCDM(hubble_km_s_mpc, omega_matter).arcsec_per_kpc_proper(redshift).value)
