"""The neighbour search and one image of a galaxy's stars, against pynbody and against an exact rendering."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from benchmarks.result import Result
from benchmarks.timing import cpu_ms_each
from llrcore.arrays import Array
from llrcore.simulations.particles.galaxy import Particles, Stars
from llrcore.simulations.rendering.kernel import spline
from llrcore.simulations.rendering.renderer import render
from llrcore.simulations.rendering.settings import Rendering

PIXEL_KPC = 0.2
_RENDERING = Rendering(views=("z",))
_NODES = 32
"""The fewest points across a kernel, in the exact rendering."""
_BLOCK_POINTS = 4_000_000


def galaxy(count: int, rng: np.random.Generator) -> Stars:
    """Return an inclined exponential disc with young stars, in a Hernquist bulge and halo."""
    radius, angle = rng.gamma(2, 2.5, count), rng.uniform(0, 2 * np.pi, count)
    disc = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), rng.laplace(0, 0.3, count)])
    root, direction = np.sqrt(rng.uniform(0, 0.98, (count, 1))), rng.standard_normal((count, 3))
    bulge = root / (1 - root) * direction / np.linalg.norm(direction, axis=1, keepdims=True)
    in_disc = rng.random(count) < 0.7
    tilt = np.array([[1, 0, 0], [0, 0.6, 0.8], [0, -0.8, 0.6]])
    age = rng.uniform(np.where(in_disc, 0, 8), 12)
    return Stars(
        position_kpc=np.where(in_disc[:, None], disc, bulge) @ tilt,
        mass_msun=np.full(count, 3e10 / count),
        age_gyr=age,
        metallicity=rng.lognormal(np.log(0.015), 0.5, count),
    )


def exact_image(xy_px: Array, support_px: Array, flux: Array, size_px: int) -> Array:
    """Integrate the spline itself over each pixel, by Gauss's rule on the part that the kernel covers."""
    image, places = np.zeros(size_px**2), xy_px + size_px / 2
    first = np.floor(places - support_px[:, None]).clip(0, size_px).astype(int)
    widths = (np.ceil(places + support_px[:, None]).clip(0, size_px).astype(int) - first).max(axis=1)
    for width in np.unique(widths[widths > 0]):
        nodes, weights = np.polynomial.legendre.leggauss(max(2, min(_NODES // 2, _NODES // width)))
        rows = np.flatnonzero(widths == width)
        for block in np.array_split(rows, 1 + len(rows) * (width * len(nodes)) ** 2 // _BLOCK_POINTS):
            pixels = first[block, :, None] + np.arange(width + 1)
            edges = ((pixels - places[block, :, None]) / support_px[block, None, None]).clip(-1, 1)
            half, pixels = np.diff(edges)[..., None] / 2, pixels[..., :-1]
            q2 = (edges[..., :-1, None] + half * (1 + nodes)) ** 2
            shares = half * weights * (pixels < size_px)[..., None]
            values = spline(np.sqrt(q2[:, 1, :, :, None, None] + q2[:, 0, None, None]))
            values = np.einsum("nyjxi,nxi->nyjx", values, shares[:, 0])
            values = np.einsum("nyjx,nyj,n->nyx", values, shares[:, 1], flux[block])
            x, y = pixels.clip(max=size_px - 1).swapaxes(0, 1)
            image += np.bincount((y[:, :, None] * size_px + x[:, None]).ravel(), values.ravel(), image.size)
    return image.reshape(size_px, size_px)


def run(repeats: int = 3, largest: int = 1_000_000) -> list[Result]:
    """Time the whole default recipe. Check the image of equal stars, which needs no more than the kernel."""
    results: list[Result] = []
    _ours(small := galaxy(1000, np.random.default_rng(0)), _RENDERING)
    _pynbody(small, 64)
    for count in (largest // 10, largest):
        stars = galaxy(count, np.random.default_rng(count))
        plain = Stars(
            position_kpc=stars.position_kpc, mass_msun=stars.mass_msun, magnitudes={"r": np.zeros(count)}
        )
        image = _ours(plain, Rendering(views=("z",), dust="none", young_stars="plain"))
        ours_s = _best_s(repeats, _ours, stars, _RENDERING)
        baseline_s = _best_s(repeats, _pynbody, stars, len(image))
        tree = KDTree(stars.position_kpc)
        xyz_px = tree.data[tree.indices] / PIXEL_KPC
        support_px = tree.query(xyz_px * PIXEL_KPC, [_RENDERING.neighbours + 1])[0][:, 0] / PIXEL_KPC
        # A star of absolute magnitude 0 is 10⁹ nMgy at 10 pc, where a kiloparsec spans 100 radians.
        brightness = 1e9 / (PIXEL_KPC * 100 * np.degrees(3600)) ** 2
        exact = exact_image(xyz_px[:, :2], support_px, np.full(count, brightness), len(image))
        note = (
            f"The least processor time of {repeats} runs on one thread, for a disc in a bulge and halo, on "
            f"{len(image)} pixels of {PIXEL_KPC} kpc. Both find 32 neighbours and draw one image. "
            "Ours also finds each star's light and smooths the young stars; pynbody is spared its densities. "
            "The exact rendering takes its lengths from SciPy, and integrates the spline over each pixel."
        )
        work, error = f"Rendering {count:,} stars", 100 * np.abs(image - exact).sum() / exact.sum()
        results += [
            Result(
                work=work,
                ours=ours_s,
                baseline=baseline_s,
                unit="s",
                min_ratio=3,
                note="" if results else note,
            ),
            Result(work=f"{work}: summed error against an exact rendering", ours=error, unit="%", limit=1),
        ]
    return results


def _best_s(repeats: int, draw: Callable[..., Array], *arguments: object) -> float:
    return min(cpu_ms_each(lambda _: draw(*arguments), [None])[0] for _ in range(repeats)) / 1000


def _ours(stars: Stars, rendering: Rendering) -> Array:
    [view] = render(Particles(stars=stars), rendering, band="r", pixel_kpc=PIXEL_KPC, galaxy_id="0", seed=0)
    return view.pixels


def _pynbody(stars: Stars, size_px: int) -> Array:
    import pynbody

    snapshot = pynbody.new(star=len(stars.mass_msun))
    snapshot["pos"] = pynbody.array.SimArray(stars.position_kpc, "kpc")
    snapshot["mass"] = pynbody.array.SimArray(stars.mass_msun, "Msol")
    snapshot["rho"] = pynbody.array.SimArray(
        np.ones(len(snapshot)), "Msol kpc^-3"
    )  # it cancels in a projection
    snapshot.build_tree(num_threads=1)
    keys = {
        "width": size_px * PIXEL_KPC,
        "resolution": size_px,
        "out_units": "Msol kpc^-2",
        "threaded": False,
    }
    return np.asarray(pynbody.sph.render_image(snapshot, quantity="rho", **keys))
