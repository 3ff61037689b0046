"""A study as it is scored against a saved reference."""

from llrcore.columns import SKY
from llrcore.errors import InputError
from llrcore.reference import Method
from llrjobs.study.settings import Study


def for_reference(study: Study, method: Method) -> Study:
    """Return a study's simulations under a reference's settings.

    Raises
    ------
    InputError
        If the study cannot be scored against that reference.
    """
    if not study.simulations:
        raise InputError("The study has no `simulations` to evaluate.")
    _require_agreement(study, method)
    if study.analysis.second_opinion and not method.second_opinion:
        raise InputError("`second_opinion` needs a reference that was made with it.")
    saved = {"recipe": method.recipe.name, "size": method.size, "survey": method.survey}
    seed = study.seed if "seed" in study.model_fields_set else method.seed
    return study.model_copy(update={"observed": (), SKY: (), "seed": seed, **saved})


def _require_agreement(study: Study, method: Method) -> None:
    """Refuse a study that states another recipe or survey. One that states none takes the reference's."""
    stated: dict[str, object] = {"recipe": study.recipe} if "recipe" in study.model_fields_set else {}
    if "survey" in study.model_fields_set:
        stated |= {key: getattr(study.survey, key) for key in ("band", "pixel_scale_arcsec", "preset")}
        stated |= study.survey.model_dump(
            include={"stamp_px", "softening_nmgy", "electrons_per_nmgy"}, exclude_unset=True
        )
    saved = method.survey.model_dump() | {
        "recipe": method.recipe.name,
        "softening_nmgy": method.softening_nmgy,
    }
    for key, value in stated.items():
        if value is not None and str(value).lower() != str(saved[key]).lower():
            raise InputError(f"The study's {key} is {value}, but the reference's is {saved[key]}.")
