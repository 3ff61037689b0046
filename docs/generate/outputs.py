"""What the code declares of a run's tables: their columns, subsets and controls."""

from collections.abc import Iterator

from docs.generate.markdown import code_list, item
from llrcore.findings import FINDINGS
from llrcore.io.schema import Schema
from llrcore.rejects import REJECTS
from llrcore.shards import CONTROL_SCORES, SCORES
from llrcore.stats import tables
from llrcore.stats.controls import DEGRADED
from llrcore.stats.subsets import PAPER_SUBSETS, Cut
from llrcore.stats.tolerance import SYSTEMATICS

TABLES = [SCORES, CONTROL_SCORES, REJECTS, FINDINGS]
TABLES += [one for one in vars(tables).values() if isinstance(one, Schema)]
_TYPES = {"str": "Text", "bool": "True or false", "int": "Integer", "float": "Float"}


def columns() -> Iterator[str]:
    for table in sorted(TABLES, key=lambda one: one.name):
        kinds = {
            word: [name for name, kind in table.columns.items() if kind.lower().startswith(start)]
            for start, word in _TYPES.items()
        }
        lists = " ".join(f"{word}: {code_list(names)}." for word, names in kinds.items() if names)
        yield item(table.name, ["may have further columns" * table.open], lists)


def subsets() -> Iterator[str]:
    rows = (
        f"| `{name}` | {', '.join(_cut(*cut) for cut in cuts.items())} |"
        for name, cuts in PAPER_SUBSETS.items()
    )
    yield "\n".join(["| Subset | Cuts |", "|---|---|", *rows])


def controls() -> Iterator[str]:
    yield "\n".join(item(name, [], text) for name, text in (DEGRADED | SYSTEMATICS).items())


def _cut(column: str, cut: Cut) -> str:
    if not isinstance(cut, tuple):
        return f"`{column}` = {cut}"
    ends = [
        f"{sign} {end:g}".replace("-", "−") for sign, end in zip("≥<", cut, strict=True) if end is not None
    ]
    return f"`{column}` {' and '.join(ends)}"
