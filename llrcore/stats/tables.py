"""The columns and types of a comparison's tables, which docs/reference/outputs.md describes."""

from llrcore.columns import MORPHOLOGY
from llrcore.io.schema import Schema


def _floats(*names: str) -> dict[str, str]:
    return dict.fromkeys(names, "float64")


_COVERAGE = _floats("n_effective", "observed_uncovered", "simulation_uncovered")
_STANDING = {"dataset": "str", "rank": "int64"} | _floats("distance", "distance_err")
_DIFFERENCE = (
    {"paired": "bool"}
    | _floats("delta_llr", "delta_llr_err")
    | dict.fromkeys(("n_shared", "n_only_a", "n_only_b"), "Int64")
    | {"shared_only": "bool"}
)

DELTA_LLR = Schema(
    "delta_llr",
    {"dataset": "str", "subset": "str", "matched": "bool", "n": "int64"}
    | _floats("mean_llr", "delta_llr", "delta_llr_err", "delta_llr_low", "delta_llr_high")
    | _COVERAGE,
)
RANKING = Schema(
    "ranking",
    _STANDING
    | {"verdict": "str", "reason": "str", **_floats("distance_upper", "margin", "p_value"), "n": "int64"}
    | _COVERAGE
    | _floats("delta_llr_raw", "delta_llr_raw_err", "delta_llr_matched", "delta_llr_matched_err")
    | {"rankable": "bool", **_floats("separation", "separation_err", "share_of_gap"), "diagnosis": "str"},
)
ERROR_BUDGET = Schema("error_budget", {"dataset": "str", "source": "str", "error": "float64", "note": "str"})
PAIRWISE = Schema(
    "pairwise",
    {"a": "str", "b": "str", "probability_a_beats_b": "float64", "separable": "bool"}
    | {"gap": "float64", "below_systematics": "bool"}
    | _DIFFERENCE
    | _floats("gap_err", "difference_sigma"),
)
PAIRWISE_SUBSETS = Schema("pairwise_subsets", {"a": "str", "b": "str", "subset": "str"} | _DIFFERENCE)
SIMULATIONS = Schema("simulations", {"dataset": "str", "label": "str", "suite": "str"}, open=True)
TRENDS = Schema(
    "trends",
    dict.fromkeys(("suite", "parameter", "subset", "dataset"), "str")
    | {"value": "float64", "fitted": "bool"}
    | _floats("offset", "offset_err", "offset_tolerance", "separation", "separation_err")
    | _floats("delta_llr", "delta_llr_err")
    | {"status": "str"}
    | _floats("best", "best_low", "best_high", "best_low_statistical", "best_high_statistical")
    | {"consistent": "boolean", "varies_with": "str", "summary": "str"},
)
REDRAW = Schema(
    "redraw", {"dataset": "str", "n": "int64"} | _floats("delta_llr", "delta_llr_err", "delta_llr_err_paper")
)
CONTROLS = Schema(
    "controls",
    {"control": "str", **_floats("value", "limit"), "passed": "boolean", "gate": "bool"}
    | {"description": "str", "error": "float64", "unit": "str"},
)
SECOND_OPINION = Schema(
    "second_opinion",
    _STANDING
    | {"llr_rank": "int64", "n": "int64"}
    | _floats("unmeasured", *(f"{name}_shift" for name in MORPHOLOGY))
    | {"note": "str"},
)
EVIDENCE = Schema(
    "evidence",
    {"dataset": "str", "statistic": "str", "subset": "str"}
    | _floats("value", "error", "limit")
    | {"differs": "bool", "tolerance": "float64", "unit": "str"},
)
RENDERING = Schema(
    "rendering",
    {"dataset": "str", "rendering": "str"}
    | _floats("delta_llr_change", "delta_llr_change_err", "separation", "separation_err")
    | {"differs": "bool", "noise_share": "float64"},
)
