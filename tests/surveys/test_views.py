"""Names that are views of one galaxy, and names that are not."""

import time

import pytest

from llrcore.surveys.identifiers import image_ids, suspected_views

GALAXIES = range(8, 20)


def named(template, views):
    return {template.format(g=galaxy, v=view): galaxy for galaxy in GALAXIES for view in views}


@pytest.mark.parametrize(
    ("template", "views"),
    [
        ("halo_{g}_v{v}", range(12)),
        ("{g}_cam{v}", range(4)),
        ("sub{g}_{v}", ["xy", "xz", "yz"]),
        ("g{g}_{v}", ["faceon", "edge-on", "i30"]),
        ("g{g}{v}", ["", "_edgeon"]),
        ("g{g}_i{v}", ["0", "22.5", "90"]),
        ("g{g}_{v}", ["i30_az0", "i30_az45", "i60_az0"]),
        ("snap99_sub{g}_view{v}", range(3)),
        ("Gal-{g}-View_{v}", range(3)),
        ("halo{g}v{v}", range(3)),
        ("sv{g}_v{v}", range(3)),
        ("sub{g}_{v}_z0.05_r", ["x", "y", "z"]),
        ("{v}_halo{g}", ["faceon", "edgeon"]),
        ("snap99_v{v}_sub{g}", range(3)),
        ("halo_{g}_{v}", range(3)),
        ("halo{g}_{v}", ["a", "b"]),
        ("halo{g}_copy{v}", range(10)),
    ],
)
@pytest.mark.parametrize("path", ["{}.fits", "run_v1/{}.FITS.gz", "{}"])
def test_the_pattern_gives_each_image_an_id_and_each_galaxy_one(template, views, path):
    names = named(template, views)
    pattern = suspected_views(list(names))
    found = {name: image_ids(path.format(name), pattern) for name in names}
    assert len({image for image, _ in found.values()}) == len(names)
    assert not any("fits" in image.lower() for image, _ in found.values())
    pairs = {(names[name], galaxy) for name, (_, galaxy) in found.items()}
    assert len(pairs) == len({galaxy for _, galaxy in pairs}) == len(GALAXIES)
    assert suspected_views([galaxy for _, galaxy in found.values()]) is None


@pytest.mark.parametrize("view", ["inst{}", "k{}", "v{}_dust", "i30_az{}"])
def test_the_pattern_fits_skirts_names_too(view):
    paths = {
        f"{name}_total.fits": g for name, g in named("gal{g}_{v}", [view.format(k) for k in range(3)]).items()
    }
    pattern = suspected_views([image_ids(path, None)[1] for path in paths])
    assert all(image_ids(path, pattern)[1].startswith(f"gal{g}") for path, g in paths.items())
    assert len({image_ids(path, pattern)[1] for path in paths}) == len(GALAXIES)


@pytest.mark.parametrize(
    ("template", "others"),
    [
        ("galaxy-{g}", [0]),
        ("{g}", [0]),
        ("v{g}", [0]),
        ("halo_{g}_v{v}", [0]),
        ("snap99_v0_sub{g}", [0]),
        ("halo_i_{g}", [0]),
        ("snap{v}_sub{g}", range(50, 99)),
        ("sub{g}_snap{v}", [95, 99]),
        ("{v}_{g}", [95, 99]),
        ("halo{g}_z{v}", ["0.0", "0.1"]),
        ("cut_211.{g}-0.31", [0]),
    ],
)
def test_ordinary_names_raise_no_suspicion(template, others):
    assert suspected_views(list(named(template, others)) * 2) is None
    assert suspected_views([]) is None


def test_many_names_are_quick():
    names = [f"snap99_sub{k // 4}_view{k % 4}" for k in range(100_000)]
    start = time.process_time()
    assert suspected_views(names)
    assert time.process_time() - start < 2


@pytest.mark.parametrize(
    ("names", "galaxies"),
    [
        (["tng_halo17", "tng_halo18"], 2),
        (["tng50_halo17", "tng50_halo18"], 2),
        (["snap99_sub5", "snap99_sub6"], 2),
        (["zoom_andromeda", "zoom_milkyway"], 2),
        (["gal17_faceon", "gal17_edgeon", "gal17_i50", "gal17_sdss"], 1),
        (["milkyway_faceon", "milkyway_cam2"], 1),
    ],
)
def test_the_last_word_of_a_skirt_name_is_an_instrument_or_a_galaxy(names, galaxies):
    ids, galaxy_ids = zip(*(image_ids(f"{name}_total.fits", None) for name in names), strict=True)
    assert (len(set(ids)), len(set(galaxy_ids))) == (len(names), galaxies)
