"""The pipeline graph. Every runner follows this one declaration."""

from dataclasses import dataclass

SELECT = "select"
"""The first step. It lists the inputs and writes the plan that holds the other steps' tasks."""


@dataclass(frozen=True)
class Step:
    """A step whose tasks may run side by side once every step in ``needs`` has finished.

    Its code is ``run`` in the module of its name under `steps`. ``networks`` marks the steps that need
    TensorFlow, and that use GPUs when the size is ``full``. ``unit`` is what its progress counts.
    """

    needs: tuple[str, ...]
    networks: bool = False
    unit: str = "tasks"


STEPS = {
    "sky": Step((SELECT,), unit="fields"),
    "prepare-observed": Step(("sky",), unit="galaxies"),
    "calibrate": Step(("prepare-observed",)),
    "prepare-simulations": Step(("calibrate",), unit="images"),
    "train": Step(("calibrate",), networks=True, unit="steps"),
    "score": Step(("train", "prepare-simulations"), networks=True, unit="images"),
    "reference": Step(("score",)),
    "compare": Step(("reference",)),
    "report": Step(("compare",)),
}
"""In an order in which they can run. With a saved reference, the steps that build one have no tasks."""
