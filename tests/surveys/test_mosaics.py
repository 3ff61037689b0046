"""A large field is read in parts, and gives what reading it whole gives."""

import gzip
import resource

import numpy as np
import pytest
from astropy.io import fits

from llrcore.errors import TemporaryError, UnusableImageError
from llrcore.io import streams, urls
from llrcore.io.fits.files import open_fits
from llrcore.surveys.observations import survey_image
from llrcore.surveys.settings import DeclaredObservation, Survey

SKY = np.random.default_rng(0).normal(0, 1, (4000, 600)).astype("float32")
SKY[2010:2020, 310:320], SKY[1990, 290], SKY[2000, 280] = 0, -9999, np.nan
COUNTS = np.rint(1000 + 20 * np.nan_to_num(SKY).clip(-5, 5)).astype("uint16")
ASINH = {"BSOFTEN": 80.0, "BOFFSET": 2.0}


def skycell():
    hdu = fits.CompImageHDU((COUNTS - 1000.0).astype("int16") * 50, fits.Header(ASINH))
    hdu.header.update(BZERO=4.0, BSCALE=2e-4)
    return hdu


LAYOUTS = {
    "plain": lambda: fits.ImageHDU(SKY),
    "unsigned": lambda: fits.ImageHDU(COUNTS),
    "cube": lambda: fits.ImageHDU(np.stack([-SKY, SKY])[None]),
    "row tiles": lambda: fits.CompImageHDU(SKY),
    "square tiles": lambda: fits.CompImageHDU(COUNTS, tile_shape=(150, 150)),
    "skycell": skycell,
    "linear with a skycell's cards": lambda: fits.ImageHDU(80 * SKY, fits.Header(ASINH)),
}


@pytest.fixture
def reads(monkeypatch):
    """The size of each answer from storage. A file of over 64 KiB counts as large."""
    sizes, read = [], urls.read

    def counted(url, **part):
        sizes.append(len(data := read(url, **part)))
        return data

    monkeypatch.setattr(urls, "read", counted)
    monkeypatch.setattr(streams, "BLOCK_BYTES", 2**16)
    return sizes


def write(folder, hdu):
    fits.HDUList([fits.PrimaryHDU(), hdu]).writeto(path := folder / "a.fits")
    return path


def opened(url, *, field=True):
    declared = DeclaredObservation(zero_point_mag=22.5, plane=1)
    return survey_image(open_fits(str(url), field=field), str(url), declared, Survey())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_cut_reads_a_small_part_and_equals_that_of_the_whole_image(tmp_path, reads, layout):
    path = write(tmp_path, LAYOUTS[layout]())
    parts = opened(path)
    parts.around(300, 2000, 128)
    assert sum(reads) < 2**16 + 2 * 2**18 + path.stat().st_size / 5 < path.stat().st_size * 0.6
    whole = opened(path, field=False)
    assert isinstance(whole.stored, np.ndarray)
    assert (parts.asinh is not None) == (whole.asinh is not None) == (layout == "skycell")
    for x, y in ((300, 2000), (0, 0), (599, 3999), (64, 192), (10, 3900)):
        np.testing.assert_array_equal(parts.around(x, y, 128), whole.around(x, y, 128))
    np.testing.assert_array_equal(parts.pixels(), whole.pixels())
    np.testing.assert_array_equal(parts.stored, whole.stored)


def test_a_cut_from_a_bucket_takes_few_requests_and_many_cuts_read_the_file_once(tmp_path, bucket, reads):
    urls.write(url := f"{bucket}/a.fits", content := write(tmp_path, fits.ImageHDU(SKY)).read_bytes())
    image = opened(url)
    np.testing.assert_array_equal(image.around(100, 1000, 128), SKY[936:1064, 36:164])
    assert len(reads) <= 6
    assert sum(reads) < len(content) / 5
    for y in range(0, 4000, 10):
        image.around(300, y, 128)
    assert sum(reads) < 1.2 * len(content)


def test_one_bright_pixel_anywhere_shows_that_a_mosaic_is_linear(tmp_path, reads):
    values = np.zeros_like(SKY)
    values[-1, -1] = 31
    assert opened(write(tmp_path, fits.ImageHDU(values, fits.Header(ASINH)))).asinh is None


@pytest.mark.parametrize("field", [False, True])
def test_a_small_file_costs_one_request(tmp_path, reads, monkeypatch, field):
    monkeypatch.delattr(urls, "stat")
    opened(write(tmp_path, fits.ImageHDU(SKY[:100, :100])), field=field).pixels()
    assert len(reads) == 1


@pytest.mark.parametrize("layout", ["plain", "row tiles"])
def test_storage_that_fails_at_any_request_is_no_reject(tmp_path, reads, monkeypatch, layout):
    path, read = write(tmp_path, LAYOUTS[layout]()), urls.read
    opened(path).around(300, 2000, 128)
    assert len(reads) > 2
    for good in range(len(reads)):

        def failing(url, good=good, **part):
            if len(reads) == good:
                raise TemporaryError("the bucket is away")
            return read(url, **part)

        reads.clear()
        monkeypatch.setattr(urls, "read", failing)
        with pytest.raises(TemporaryError):
            opened(path).around(300, 2000, 128)


@pytest.mark.parametrize("layout", ["plain", "row tiles"])
def test_a_mosaic_that_is_cut_short_is_rejected_on_opening(tmp_path, reads, layout):
    path = write(tmp_path, LAYOUTS[layout]())
    path.write_bytes(path.read_bytes()[:-2880])
    with pytest.raises(UnusableImageError, match="ends within its data"):
        opened(path)


def test_a_damaged_tile_rejects_the_cuts_that_need_it(tmp_path, reads):
    path = write(tmp_path, fits.CompImageHDU(COUNTS, compression_type="GZIP_1"))
    path.write_bytes(path.read_bytes()[:-20_000] + bytes(20_000))
    image = opened(path)
    np.testing.assert_array_equal(image.around(64, 64, 128), COUNTS[:128, :128])
    with pytest.raises(UnusableImageError, match="damaged"):
        image.around(300, 3950, 128)


@pytest.mark.parametrize("name", ["a.fits", "a.fits.gz"])
@pytest.mark.parametrize(
    "tail", [b"", bytes(10_000), b"<html>stray</html>" * 500], ids=["none", "zeros", "text"]
)
def test_padding_may_be_missing_or_followed_by_stray_bytes(tmp_path, reads, name, tail):
    cards = {"SIMPLE": True, "BITPIX": -32, "NAXIS": 2, "NAXIS1": 600, "NAXIS2": 1000}
    content = fits.Header(cards).tostring().encode() + SKY[:1000].astype(">f4").tobytes() + tail
    (tmp_path / name).write_bytes(gzip.compress(content, 1) if name.endswith(".gz") else content)
    np.testing.assert_array_equal(opened(tmp_path / name).pixels(), SKY[:1000])


def test_open_files_hold_no_handles(tmp_path, reads):
    url, limits = str(write(tmp_path, fits.ImageHDU(SKY[:40]))), resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        images = [open_fits(url, field=True)[1].data for _ in range(300)]
        assert {image[5:6, 7:8].item() for image in images} == {float(SKY[5, 7])}
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
