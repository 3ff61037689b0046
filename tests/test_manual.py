"""The manual's links lead somewhere, and its reference says what the code does."""

import re

import pytest

from docs.generate.__main__ import stale_pages
from docs.generate.markdown import UNDESCRIBED
from docs.generate.outputs import TABLES
from llrcore.surveys.settings import PRESETS
from support import REPOSITORY

PAGES = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md"), *REPOSITORY.glob("charts/*/README.md")]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """Return the anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def reference(name):
    return prose(REPOSITORY / "docs" / "reference" / name)


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: str(page.relative_to(REPOSITORY)))
def test_every_relative_link_and_anchor_resolves(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(link, page)] == []


def test_the_generated_pages_follow_the_code():
    assert list(stale_pages()) == [], "run `make docs`"


@pytest.mark.parametrize("name", ["study.md", "commands.md", "api.md"])
def test_every_key_option_and_public_name_is_described(name):
    assert "<!-- generated:" in (text := reference(name))
    assert re.findall(rf".*\s*{re.escape(UNDESCRIBED)}", text) == []


@pytest.mark.parametrize("table", TABLES, ids=lambda table: table.name)
def test_every_column_of_a_table_is_explained(table):
    explained = set(re.findall(r"`([\w*]+)`", reference("outputs.md").partition("## Column types")[0]))
    columns = {re.sub(r"\w+_shift$", "*_shift", name.removesuffix("_err")) for name in table.columns}
    assert {table.name, *columns} - explained == set()


def finding_codes():
    """Yield each code that the source writes out just before a severity, as in a call of `Finding`."""
    for path in (*REPOSITORY.glob("llrcore/**/*.py"), *REPOSITORY.glob("jobs/**/*.py")):
        yield from re.findall(r'"(\w+)",\s+"(?:blocking|warning|note)"(?:,| if )', path.read_text("utf-8"))


def test_every_finding_is_listed():
    codes = set(finding_codes()) - {"blocking"}
    assert {"wrong_psf", "control_failed", "alone_in_suite"} <= codes
    assert codes - set(re.findall(r"`(\w+)`", reference("outputs.md").partition("## Findings")[2])) == set()


@pytest.mark.parametrize("key", PRESETS)
def test_each_preset_is_listed_with_its_bands_and_pixels(key):
    preset = PRESETS[key]
    known = f"| {', '.join(preset.bands)} | {preset.pixel_scale_arcsec}″ " if preset.bands else ""
    assert f"| `{key}` {known}|" in reference("surveys.md")
