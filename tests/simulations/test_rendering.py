"""Rendering particles, against known answers and independent calculations."""

import math
from dataclasses import replace

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from pydantic import ValidationError
from scipy.spatial import KDTree

from benchmarks.rendering import exact_image, galaxy
from llrcore.errors import InputError, UnusableImageError
from llrcore.simulations.noise_free import mock_from
from llrcore.simulations.particles.galaxy import Gas, Particles, Stars
from llrcore.simulations.rendering.dust import resolved_dust
from llrcore.simulations.rendering.kernel import spread
from llrcore.simulations.rendering.neighbours import neighbour_distances
from llrcore.simulations.rendering.quantities import sfr_msun_yr, stellar_mass_msun
from llrcore.simulations.rendering.renderer import Renderer, Variant, render
from llrcore.simulations.rendering.settings import Rendering
from llrcore.surveys.settings import DeclaredMock

KEYS = {"band": "r", "pixel_kpc": 0.2, "galaxy_id": "7", "seed": 0}
BARE = {"dust": "none", "young_stars": "plain", "views": "z"}


def ball(count=2000, **fields):
    """A Gaussian ball of old stars of magnitude −12, with a σ of 2 kpc."""
    defaults = {
        "position_kpc": np.random.default_rng(0).normal(0, 2, (count, 3)),
        "mass_msun": np.full(count, 1e6),
        "age_gyr": np.full(count, 8.0),
        "metallicity": np.full(count, 0.02),
        "magnitudes": {"r": np.full(count, -12.0)},
    }
    return Stars(**defaults | fields)


def renderer(stars, gas=None, **settings):
    return Renderer(Particles(stars=stars, gas=gas), Rendering(**settings), **KEYS)


def image(stars, gas=None, **settings):
    return renderer(stars, gas, **settings).view().pixels.astype("float64")


def moments(pixels):
    """Return the centroid's (x, y) from the middle, and the variances, in pixels."""
    grid = np.arange(len(pixels)) - (len(pixels) - 1) / 2
    profiles = np.array([pixels.sum(axis=0), pixels.sum(axis=1)]) / pixels.sum()
    return profiles @ grid, profiles @ grid**2 - (profiles @ grid) ** 2


AWKWARD = {
    "cusp and outliers": lambda rng: rng.normal(size=(3000, 3)) * 10 ** rng.uniform(-5, 4, (3000, 1)),
    "sheet": lambda rng: rng.normal(size=(3000, 3)) * [1, 1, 0],
    "line": lambda rng: rng.normal(size=(3000, 3)) * [0, 1, 0],
    "lattice": lambda rng: np.mgrid[:12, :12, :12].reshape(3, -1).T * 1.0,
    "repeats": lambda rng: np.repeat(rng.normal(size=(40, 3)), rng.integers(1, 150, 40), axis=0),
    "one place": lambda rng: np.ones((300, 3)),
    "barely enough": lambda rng: rng.normal(size=(101, 3)),
}


@pytest.mark.parametrize("neighbours", [4, 32, 100])
@pytest.mark.parametrize("kind", AWKWARD)
def test_neighbour_distances_are_scipys(kind, neighbours):
    positions = AWKWARD[kind](np.random.default_rng(neighbours)).astype("float32")
    expected = KDTree(positions).query(positions, [neighbours + 1])[0][:, 0]
    np.testing.assert_allclose(neighbour_distances(positions, neighbours), expected, rtol=2e-6)


@pytest.mark.parametrize("support_px", [1e-3, 0.3, 1, 2.5, 7, 25])
def test_a_star_keeps_its_flux_and_is_the_spline_integrated_over_pixels(support_px):
    for place in np.random.default_rng(0).uniform(-3, 3, (5, 1, 2)):
        star = place, np.array([support_px]), np.array([3.0]), 64
        ours = spread(*star)
        assert ours.sum() == pytest.approx(3, rel=1e-12)
        assert ours.min() >= 0
        assert np.abs(ours - exact_image(*star)).sum() < 0.004 * 3


def test_the_kernel_has_the_splines_width_and_a_point_fills_one_pixel():
    centre, variance = moments(spread(np.array([[3.3, -1.2]]), np.array([20.0]), np.ones(1), 64))
    np.testing.assert_allclose(centre, [3.3, -1.2], atol=2e-3)
    # ⟨x²⟩ of the two-dimensional spline is 31 h² / 392, and a pixel adds 1/12.
    np.testing.assert_allclose(variance, 31 / 392 * 20**2 + 1 / 12, rtol=5e-3)
    assert spread(np.array([[3.3, -1.2]]), np.zeros(1), np.ones(1), 64)[30, 35] == pytest.approx(1)


def test_light_beyond_the_frame_is_lost_and_not_piled_on_its_edge():
    places = np.array([[16.0, 0], [-16, -16], [0, 500], [-1e9, 0]])
    assert spread(places, np.full(4, 6.0), np.ones(4), 32).sum() == pytest.approx(1 / 2 + 1 / 4)


@pytest.mark.parametrize("variant", [Variant(), Variant(half=0), Variant(half=1), Variant(smoothing=2)])
def test_every_view_has_the_magnitude_that_its_distance_gives(variant):
    magnitudes = np.random.default_rng(1).normal(-12, 1, 2001)
    stars = ball(2001, magnitudes={"r": magnitudes})
    absolute = -2.5 * math.log10((10 ** (-0.4 * magnitudes)).sum())
    expected = absolute + FlatLambdaCDM(70, 0.3).distmod(0.05).value - 2.5 * math.log10(1.05)
    views = render(Particles(stars=stars), Rendering(dust="none", views=3), variant=variant, **KEYS)
    seen = [mock_from(view, DeclaredMock(redshift=0.05), "galaxy").total_mag for view in views]
    assert seen == pytest.approx([expected] * 3, abs=1e-5)


def test_a_galaxy_is_within_a_thousandth_of_an_exact_rendering():
    positions = ball().position_kpc
    support = KDTree(positions).query(positions, [33])[0][:, 0]
    ours = image(ball(), **BARE)
    exact = exact_image(positions[:, :2] / 0.2, support / 0.2, np.ones(2000), len(ours))
    assert np.abs(ours / ours.sum() - exact / 2000).sum() < 1e-3


def test_a_wider_field_keeps_the_middle_and_holds_the_outskirts():
    stars = ball(position_kpc=5 * ball().position_kpc)
    usual, wide = image(stars), image(stars, field_kpc=200)
    np.testing.assert_allclose(wide[340:-340, 340:-340], usual, rtol=1e-3)
    assert usual.sum() < 0.999 * wide.sum()
    assert wide.sum() == pytest.approx(image(ball()).sum(), rel=1e-6)
    with pytest.raises(InputError, match="819 or less"):
        image(stars, field_kpc=1e6)


@pytest.mark.parametrize(("axis", "expected"), [("z", [5, 10]), ("x", [10, 15]), ("y", [15, 5])])
def test_an_axis_is_seen_right_handed_and_about_the_centre(axis, expected):
    positions = ball().position_kpc
    moved = ball(position_kpc=positions - positions.mean(axis=0) + [1, 2, 3])
    np.testing.assert_allclose(moments(image(moved, views=axis))[0], expected, atol=0.01)


def test_random_views_are_isotropic_and_follow_only_the_seed_and_the_id():
    def rotations(stars, views=2, **keys):
        one = Renderer(Particles(stars=stars), Rendering(views=views), **KEYS | keys)
        return np.array([one.rotation(index) for index in range(views)])

    first = rotations(ball(40))
    np.testing.assert_array_equal(rotations(ball(50), views=5, galaxy_id=7)[:2], first)
    for other in (first[::-1], rotations(ball(40), seed=1), rotations(ball(40), galaxy_id="8")):
        assert np.abs(other - first).max() > 0.1
    directions = np.concatenate([rotations(ball(40), 64, galaxy_id=k)[:, 2] for k in range(20)])
    np.testing.assert_allclose(np.abs(directions).mean(axis=0), 0.5, atol=4 / math.sqrt(12 * 1280))


def test_halves_are_complementary_and_differ_from_the_whole_by_its_own_particle_noise():
    rng, wholes, departures = np.random.default_rng(0), [], []
    for _ in range(30):
        one = renderer(ball(position_kpc=rng.normal(0, 2, (2000, 3))), smoothing=0.1, **BARE)
        whole, first, second = (one.view(0, Variant(half)).pixels for half in (None, 0, 1))
        np.testing.assert_allclose((first + second) / 2, whole, atol=2e-3 * whole.max())
        wholes.append(whole)
        departures.append(first - whole)
    assert np.square(departures).mean() == pytest.approx(np.var(wholes, axis=0, ddof=1).mean(), rel=0.05)


def test_smoothing_scales_every_length():
    widened = renderer(ball()).view(0, Variant(smoothing=2)).pixels
    np.testing.assert_allclose(widened, image(ball(), smoothing=2), rtol=1e-5)
    point = moments(image(ball(), smoothing=0.1))[1]
    np.testing.assert_allclose(
        moments(widened)[1] - point, 4 * (moments(image(ball()))[1] - point), rtol=0.02
    )


def with_young(positions):
    """Add stars of 5 Myr, each 100 times as bright as the ball's."""
    young = np.arange(2000 + len(positions)) >= 2000
    return ball(
        len(young),
        position_kpc=np.concatenate([ball().position_kpc, positions]),
        age_gyr=np.where(young, 0.005, 8),
        magnitudes={"r": np.where(young, -17.0, -12.0)},
    )


def test_a_lone_young_star_makes_no_clump_and_keeps_its_light():
    stars, old = with_young([[3, 0, 0]]), image(ball(), **BARE)
    plain, treated = (image(stars, **BARE | {"young_stars": kind}) for kind in ("plain", "spread"))
    assert plain[160, 175] > 3 * old[160, 175]
    times_the_average = 100 / (2100 / 2001)
    assert (treated - old)[160, 175] == pytest.approx((plain - old).max() / times_the_average, rel=0.15)
    assert treated.sum() == pytest.approx(plain.sum(), rel=1e-6)


def test_a_clump_of_many_young_stars_stays_a_clump():
    stars = with_young(np.random.default_rng(1).normal([3, 0, 0], 0.2, (200, 3)))
    plain, treated = (image(stars, young_stars=kind) for kind in ("plain", "spread"))
    assert treated.max() == pytest.approx(plain.max(), rel=0.02)


@pytest.mark.parametrize(("age_gyr", "tau"), [(0, 1.0), (0.009, 1.0), (0.011, 0.3), (8, 0.3)])
def test_birth_clouds_dim_as_charlot_and_fall(age_gyr, tau):
    stars = ball(age_gyr=np.full(2000, age_gyr))
    dimming = image(stars).sum() / image(stars, dust="none").sum()
    assert dimming == pytest.approx(math.exp(-tau * (6170 / 5500) ** -0.7), rel=1e-5)


def slab(x_range=(-20, 20), metallicity=0.0127, **fields):
    """A sheet of gas at z = 10 kpc, with 2.1 × 10²¹ neutral atoms in a square centimetre."""
    x, y = np.mgrid[x_range[0] + 0.25 : x_range[1] : 0.5, -19.75:20:0.5].reshape(2, -1)
    mass = np.full(len(x), 16.83e6 * 0.5**2 / 0.5)  # 1 M☉/pc² is 1.248 × 10²⁰ cm⁻²
    defaults = {
        "position_kpc": np.column_stack([x, y, np.full(len(x), 10)]),
        "mass_msun": mass,
        "density_msun_kpc3": mass / 1.0**3,
        "metallicity": np.full(len(x), metallicity),
        "neutral_hydrogen_fraction": np.full(len(x), 0.5),
    }
    return Gas(**defaults | fields)


@pytest.mark.parametrize(
    ("gas", "redshift", "factor"),
    [
        (slab(), 0, 1),
        (slab(), 3, 1 / 2),
        (slab(metallicity=0.0254), 0, 2**1.6),
        (slab(sfr_msun_yr=np.ones(6400)), 0, 0.9 * 0.76 / 0.5),
    ],
)
def test_resolved_dust_dims_the_stars_behind_gas_as_nelson_et_al(gas, redshift, factor):
    dust = resolved_dust(Particles(stars=ball(), gas=gas, redshift=redshift), "r")
    stars = np.array([[1, 2, -5.0], [1, 2, 10], [1, 2, 15], [1, 26, -5]])
    behind, within = ((1 - math.exp(-tau)) / tau for tau in np.array([1, 0.5]) * 0.599 * 0.880 * factor)
    np.testing.assert_allclose(
        dust.transmission(stars, np.eye(3), 0.2, 320), [behind, within, 1, 1], rtol=2e-3
    )
    from_below = dust.transmission(stars, np.diag([1, -1, -1]), 0.2, 320)
    np.testing.assert_allclose(from_below, [1, within, behind, 1], rtol=2e-3)


def test_a_tilted_sheet_of_gas_dims_every_star_just_behind_it_and_none_just_before_it():
    tilt = np.array([[1, 0, 0], [0, 0.8, -0.6], [0, 0.6, 0.8]])
    dust = resolved_dust(Particles(stars=ball(), gas=slab()), "r")
    xy, tau = np.random.default_rng(0).uniform(-8, 8, (500, 2)), 0.599 * 0.880 / 0.8
    for height, expected in [(8, (1 - math.exp(-tau)) / tau), (12, 1)]:
        stars = np.column_stack([xy, np.full(500, height)])
        np.testing.assert_allclose(dust.transmission(stars, tilt, 0.2, 320), expected, rtol=2e-3)


def test_resolved_dust_draws_a_lane_and_none_without_gas():
    clear = image(ball(), views="z")
    ratio = image(ball(), slab((0, 20)), dust="resolved", views="z")[150:170] / np.maximum(
        clear[150:170], 1e-30
    )
    assert ratio[:, 145].mean() == pytest.approx(1, abs=0.01)
    assert ratio[:, 175].mean() == pytest.approx((1 - math.exp(-0.527)) / 0.527, abs=0.01)
    empty = Gas(position_kpc=np.zeros((0, 3)), mass_msun=np.zeros(0))
    np.testing.assert_array_equal(image(ball(), empty, dust="resolved", views="z"), clear)


@pytest.mark.parametrize(
    ("stars", "gas", "settings", "message"),
    [
        (ball(magnitudes={}, age_gyr=None), None, {}, "lack the stars' ages.*own magnitudes in r"),
        (ball(metallicity=None), None, {"own_magnitudes": False}, "lack the stars' metallicities"),
        (ball(age_gyr=None), None, {}, "dust: none, young_stars: plain"),
        (ball(), None, {"dust": "resolved"}, "lack gas.*birth_clouds"),
        (ball(), slab(neutral_hydrogen_fraction=None), {"dust": "resolved"}, "neutral.*birth_clouds"),
    ],
)
def test_a_missing_quantity_stops_the_run_with_its_remedy(stars, gas, settings, message):
    with pytest.raises(InputError, match=message) as caught:
        image(stars, gas, **settings)
    assert not isinstance(caught.value, UnusableImageError)


def test_magnitudes_and_positions_are_enough_for_the_barest_recipe():
    np.testing.assert_array_equal(image(ball(age_gyr=None, metallicity=None), **BARE), image(ball(), **BARE))


@pytest.mark.parametrize(
    ("stars", "message"),
    [
        (ball(0), "0 star particles"),
        (ball(32), "32 star particles.*at least 33"),
        (ball(position_kpc=np.full((2000, 3), np.nan)), "coordinates are impossible"),
        (ball(age_gyr=np.full(2000, 8e9)), "ages are impossible, such as 8e"),
        (ball(magnitudes={}, metallicity=np.full(2000, 1.5)), "metallicities are impossible"),
        (ball(magnitudes={}, mass_msun=np.full(2000, -1.0)), "masses are impossible"),
        (ball(magnitudes={"r": np.full(2000, np.nan)}), "magnitudes are impossible"),
        (ball(magnitudes={"r": np.full(2000, 1e37)}), "no light"),
    ],
)
def test_an_unusable_galaxy_is_a_reject(stars, message):
    with pytest.raises(UnusableImageError, match=message):
        image(stars)


def test_rendering_leaves_the_particles_as_they_were():
    stars, again = (galaxy(500, np.random.default_rng(0)) for _ in range(2))
    image(stars)
    np.testing.assert_equal(vars(stars), vars(again))


def test_mass_and_star_formation_are_those_within_30_kpc():
    stars = Stars(
        position_kpc=np.array([[0, 0, 0], [0, 29, 0], [18, 18, 18], [1, 1, 1]]),
        mass_msun=np.array([1e8, 2e8, 4e8, 8e8]),
        initial_mass_msun=np.array([1.5e8, 3e8, 5e8, 9e8]),
        age_gyr=np.array([0, 0.09, 0.05, 0.11]),
    )
    gas = Gas(position_kpc=stars.position_kpc, mass_msun=np.ones(4), sfr_msun_yr=np.array([1, 2, 4, 8.0]))
    assert stellar_mass_msun(Particles(stars=stars)) == 11e8
    assert sfr_msun_yr(Particles(stars=stars, gas=gas)) == pytest.approx(4.5)
    assert sfr_msun_yr(Particles(stars=replace(stars, age_gyr=None), gas=gas)) == 11
    assert math.isnan(sfr_msun_yr(Particles(stars=replace(stars, age_gyr=None))))


@pytest.mark.parametrize("views", [0, 65, True, 1.5, "xy", "w", [], ["z", "z"], [["x"]], None])
def test_wrong_views_are_refused(views):
    with pytest.raises(ValidationError, match="number of random views"):
        Rendering(views=views)


def test_every_key_of_the_recipe_shows_in_its_description_and_survives_storage():
    changes = {
        "neighbours": 16,
        "smoothing": 2.0,
        "young_stars": "plain",
        "dust": "none",
        "own_magnitudes": False,
        "populations": "tables/mine.csv",
    }
    assert Rendering(views=3, field_kpc=100).describe() == Rendering().describe()
    assert (
        len(
            {Rendering(**{key: value}).describe() for key, value in changes.items()}
            | {Rendering().describe()}
        )
        == 7
    )
    stored = Rendering(**changes, views=["x", "z"])
    assert Rendering.model_validate_json(stored.model_dump_json()) == stored
