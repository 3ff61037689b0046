"""How each simulation's images were rendered, and whether those that are compared were rendered alike."""

from collections.abc import Iterator, Mapping

import pandas as pd

from llrcore.checks.inputs import Inputs
from llrcore.columns import OBSERVED, TWINS
from llrcore.findings import Finding
from llrcore.io.frames import stack
from llrcore.simulations.sources import RECIPE

_MOST_NAMED = 3
_REMEDY = (
    "Render all from particles with the same `render`, and `own_magnitudes: false` if only some have those."
)


def in_sample(inputs: Inputs) -> Iterator[Finding]:
    """Check the images that were read before a run."""
    if inputs.simulated:
        yield from in_table(stack(one.facts.assign(dataset=one.dataset) for one in inputs.simulated))


def in_table(table: pd.DataFrame) -> Iterator[Finding]:
    """Record the recipes in a table of images, and mark each simulation that meets another recipe."""
    rows = table[~table["dataset"].isin([OBSERVED, TWINS])].reindex(columns=["dataset", RECIPE])
    texts = rows[RECIPE].astype("str").fillna("")
    recipes: Mapping[str, set[str]] = {name: set(own) for name, own in texts.groupby(rows["dataset"])}
    for name, own in recipes.items():
        for text in sorted(own - {""}):
            yield Finding(name, "rendering_recipe", "note", f"{name}: it was rendered from particles. {text}")
        if len(own) > 1:
            message = f"{name}: its own images were not all made in one way. {_REMEDY}"
            yield Finding(name, "different_recipes", "warning", message)
        elif any(own) and (others := [other for other, theirs in recipes.items() if theirs != own]):
            more = f" and {len(others) - _MOST_NAMED} more" if len(others) > _MOST_NAMED else ""
            message = (
                f"{name}: its images were not made as those of {', '.join(others[:_MOST_NAMED])}{more} "
                f"were, so their ranks may reflect the rendering and not the simulations. {_REMEDY}"
            )
            yield Finding(name, "different_recipes", "warning", message)
