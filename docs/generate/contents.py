"""The manual's sections, for its first page and the site's navigation."""

import os
from collections.abc import Iterator
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1]

_SECTIONS = {
    "Tutorials": ("Begin here. Each is a lesson that you can follow from start to end.", ["tutorials/*.md"]),
    "How-to guides": ("The steps for one task.", ["how-to/*.md"]),
    "Explanation": ("How the method works, and how well.", ["explanation/*.md"]),
    "Reference": ("Every key, option, format and column.", ["reference/*.md", "../charts/*/README.md"]),
    "Project": ("", ["../README.md", "development.md", "credits.md", "../CHANGELOG.md"]),
}
_ORDER = {
    "tutorials": "demo sdss images snapshot notebook",
    "how-to": """install start-a-study running report suites python share-a-reference fetch
        reproduce-the-paper kubernetes slurm schedule""",
    "explanation": """method training controls statistics verdicts suites figures rendering toy-universe
        results validation resuming performance""",
    "reference": """glossary study commands api outputs figures survey-images psf surveys simulations
        particles catalogues formats metrics limits""",
}
"""The order of a folder's pages. Any other page comes last."""


def pages() -> dict[str, list[Path]]:
    """Return the pages of each section, in order."""
    return {
        section: [page.resolve() for glob in globs for page in sorted(DOCS.glob(glob), key=_place)]
        for section, (_, globs) in _SECTIONS.items()
    }


def _place(page: Path) -> tuple[int, Path]:
    return [*_ORDER.get(page.parent.name, "").split(), page.stem].index(page.stem), page


def contents() -> Iterator[str]:
    for section, paths in pages().items():
        yield from (f"## {section}", _SECTIONS[section][0])
        yield "\n".join(
            f"- [{title(path)}]({Path(os.path.relpath(path, DOCS)).as_posix()})" for path in paths
        )


def title(page: Path) -> str:
    heading = page.read_text("utf-8").partition("\n")[0].removeprefix("# ").replace("`", "")
    return "README" if page.parent == DOCS.parent and page.stem == "README" else heading
