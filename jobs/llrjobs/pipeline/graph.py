"""The pipeline graph. Every runner follows this one declaration."""

from dataclasses import dataclass

SELECT = "select"
"""The first step. It lists the inputs and writes the plan that holds the other steps' tasks."""


@dataclass(frozen=True)
class Step:
    """A step whose tasks may run side by side once every step in ``needs`` has finished.

    Its code is ``run`` in the module of the same name under `steps`. ``networks`` marks the steps
    that need TensorFlow, and that use GPUs when the size is ``full``.
    """

    name: str
    needs: tuple[str, ...]
    networks: bool = False


STEPS = {
    step.name: step
    for step in (
        Step("sky", (SELECT,)),
        Step("prepare-observed", ("sky",)),
        Step("calibrate", ("prepare-observed",)),
        Step("prepare-simulations", ("calibrate",)),
        Step("train", ("calibrate",), networks=True),
        Step("score", ("train", "prepare-simulations"), networks=True),
        Step("reference", ("score",)),
        Step("compare", ("reference",)),
        Step("report", ("compare",)),
    )
}
"""In an order in which they can run. With a saved reference, the steps that build one have no tasks."""
