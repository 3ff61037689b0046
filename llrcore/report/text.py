"""Numbers as text, and users' text made inert for LaTeX and file names."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import count
from os.path import commonprefix

MISSING = "n/a"

_GREEK = {
    letter: unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA").title()
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
}
_MATHS = {
    **{letter: "\\" + (name if letter.isupper() else name.lower()) for letter, name in _GREEK.items()},
    **{raised: f"{{}}^{{{plain}}}" for raised, plain in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-", strict=True)},
    **{lowered: f"{{}}_{{{plain}}}" for plain, lowered in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    "≈": r"\approx", "≥": r"\geq", "≤": r"\leq", "∼": r"\sim", "∝": r"\propto", "µ": r"\mu", "·": r"\cdot",
    "☉": r"{}_{\odot}", "⊙": r"{}_{\odot}", "★": r"{}_{\star}", "′": r"{}^{\prime}", "°": r"{}^{\circ}",
}  # fmt: skip
_LATEX = {
    **{character: "\\" + character for character in "&%#_{}"},
    **{character: f"${maths}$" for character, maths in _MATHS.items()},
    # A row that starts with [ or * would be read as an argument of the \\ before it.
    **{character: "{" + character + "}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "$": r"\${}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "⟨": r"$\langle$",
    "⟩": r"$\rangle$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "–": "--",
    "’": "'",
    "“": "``",
    "”": "''",
    "†": r"$^{\dagger}$",
    "—": "---",
    "″": r"$^{\prime\prime}$",
}
_ACCENTS = {"\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0308": '"'}


def latex(text: str) -> str:
    """Return ASCII LaTeX that prints the text. A character that LaTeX lacks is printed as its code point."""
    return "".join(map(_latex_character, text)).replace("$$", "")


def _latex_character(character: str) -> str:
    if character in _LATEX:
        return _LATEX[character]
    if character.isspace():
        return " "
    if character.isascii() and character.isprintable():
        return character
    parts = unicodedata.normalize("NFD", character)
    base, accent = parts[0], parts[1:]
    if base.isascii() and base.isalpha() and accent in _ACCENTS:
        return f"\\{_ACCENTS[accent]}{{{base}}}"
    return f"U+{ord(character):04X}"


def slug(text: str) -> str:
    """Return at most 40 lower-case ASCII letters, digits and underscores. Two texts may share a slug."""
    return re.sub(r"[^a-z0-9]+", "_", text.lower())[:40].strip("_")


def number(value: float, *, signed: bool = False) -> str:
    """Return a value to three significant figures, or to the unit from 100 up."""
    if not math.isfinite(value):
        return MISSING if math.isnan(value) else _minus(f"{value}")
    sign = "+" if signed and value else ""
    return _minus(f"{value:{sign}.0f}" if 99.95 <= abs(value) < 1e7 else f"{value:{sign}.3g}")


def exact(value: float) -> str:
    """Return a value that a user gave, such as a parameter."""
    return _minus(f"{value:z.6g}")


def with_error(value: float, error: float, *, signed: bool = True, figures: int = 2) -> str:
    """Return ``value ± error``, both rounded to these significant figures of the error (the unit at most)."""
    if not math.isfinite(value):
        return MISSING
    if not math.isfinite(error):
        return f"{number(value, signed=signed)} ± {MISSING}"
    if error < 1e-6:
        return f"{number(value, signed=signed)} ± 0"
    decimals = max(0, figures - 1 - math.floor(math.log10(error)))
    sign = "+" if signed and round(value, decimals) else ""
    return _minus(f"{value:{sign}z.{decimals}f} ± {error:.{decimals}f}")


def separation(value: float, error: float) -> str:
    """Return ``value ± error`` to two decimals, or more for a smaller error, so that a column lines up."""
    if not (math.isfinite(value) and error >= 0.01):
        return with_error(value, error, signed=False, figures=1)
    return f"{value:.2f} ± {error:.2f}"


def percent(share: float) -> str:
    """Return a share in whole per cent, never rounding a part to none or to all."""
    if not math.isfinite(share):
        return MISSING
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def plural(value: int, noun: str) -> str:
    return f"{value:,} {noun}{'' if value == 1 else 's'}"


def listed(items: Iterable[str], *, most: int | None = None) -> str:
    """Return ``a, b and c``, or ``a, b and 7 others`` for more than ``most``."""
    words = list(items)
    if most and len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} others"]
    return " and ".join(words) if len(words) < 3 else f"{', '.join(words[:-1])} and {words[-1]}"


def shortened(texts: Sequence[str], limit: int) -> list[str]:
    """Cut each text to ``limit`` characters, which must be five or more. Different texts stay different."""

    def cut(text: str, room: int) -> str:
        tail = room // 2  # runs of one simulation tend to differ at the end of the name
        return text if len(text) <= room else f"{text[: room - 1 - tail]}…{text[-tail:]}"

    def alike(short: dict[str, str]) -> list[list[str]]:
        groups: dict[str, list[str]] = {}
        for text, result in short.items():
            groups.setdefault(result, []).append(text)
        return [group for group in groups.values() if len(group) > 1]

    short = {text: cut(text, limit) for text in texts}
    for group in alike(short):
        shared = len(commonprefix(group))  # noqa: RUF071 - these are no paths
        start = max(shared - (limit - 2) // 2, 0)
        short |= {
            text: f"…{text[start:][: limit - 2]}{'…' * (len(text) > start + limit - 2)}" for text in group
        }
    taken, numbers = set(short.values()), count(1)
    for text in (text for group in alike(short) for text in group):
        numbered = (f"{text[: max(limit - 2 - len(str(n)), 0)]}…#{n}" for n in numbers)
        short[text] = next(one for one in numbered if one not in taken)
    return [short[text] for text in texts]


def _minus(text: str) -> str:
    return text.replace("-", "−")
