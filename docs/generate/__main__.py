"""Write the generated parts of every page again."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from docs.generate import api, commands, contents, outputs, study

_PARTS: dict[str, Callable[[], Iterable[str]]] = {
    "api": api.names,
    "columns": outputs.columns,
    "commands": commands.commands,
    "contents": contents.contents,
    "controls": outputs.controls,
    "keys": study.keys,
    "subsets": outputs.subsets,
}
"""Each gives its paragraphs."""
_PART = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end of generated -->)", re.DOTALL)


def stale_pages() -> dict[Path, str]:
    """Return the new text of each page that differs from the code."""
    pages = {page: page.read_text("utf-8") for page in contents.DOCS.rglob("*.md")}
    return {page: new for page, text in pages.items() if (new := _PART.sub(_written, text)) != text}


def _written(part: re.Match[str]) -> str:
    return f"{part[1]}\n" + "".join(f"{text}\n\n" for text in _PARTS[part[2]]() if text) + part[3]


if __name__ == "__main__":
    for path, content in stale_pages().items():
        path.write_text(content, "utf-8")
        print(f"Wrote {path}")
