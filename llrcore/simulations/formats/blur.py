"""Whether a header shows that its image has been convolved with a PSF.

No standard card says so. Particle smoothing and the convolution of a spectrum with a filter are no PSF.
"""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import Any

from llrcore.io.fits.headers import TEXT_CARDS, Header


class _Says(IntEnum):
    """What a card says. A later one overrules an earlier: scripts record a width that they did not use."""

    DETAIL = 0
    NO_WIDTH = 1
    WIDTH = 2
    OFF = 3
    ON = 4
    PRISTINE = 5


_CARD = 80
_OF_A_PSF = re.compile(r"psf|seeing|convol|^conv$|conv_?(kern|sig)|blur|fwhm|^bmaj$")
_OF_ANOTHER_THING = re.compile(r"filt|band|lsf|line|spec|wave|lam|vel|mag|flux|deconv")
_SWITCH = re.compile(
    r"(no|un|add|apply|use|do|with|has|is)?(false|sdss)?"
    r"((psf|conv(ol(ved?|ution|v)?)?|blur(red)?)+|(?<=.)seeing)(on|flag|app(l|lied)?|added|type|model)?"
)
_WIDTH = re.compile(r"fwhm|seeing|sig|wid|bmaj")
_OFF = re.compile(r"|f(alse)?|n(o|one|ull|an|/?a)?|no\W?psf|not .*|off|delta|ideal|0*\.?0*|-[\d.]+")
_ON = re.compile(r"t(rue)?|y(es)?|on|applied|[\d.]+")

_PSF = r"(psf|point.spread|seeing)"
_PRISTINE_NAME = re.compile(r"pristine|ideal|intrinsic|no.?psf|unconv")
_BLURRED_NAME = re.compile(r"psf|convolved|blurred")
_DENIED = re.compile(
    rf"\b(no|without|before|prior to) (\w+ )?(\w+(, \w+)*,? (n?or|and) )?{_PSF}"
    rf"|\bno (\w+, )+{_PSF}.* n?or "
    r"|\b(no|not|without|before|prior to|to be|should be|must be) ((yet|been|any|psf)[ -])*(convol|blur)"
    r"|\b(un|de)(convol|blur)"
    rf"|({_PSF}|convolution)[ :=-]+((is|was|has) )?(free|none|not|off|false|skip|disab)"
)
_DONE = re.compile(
    rf"(convol|blur|smooth|appl|add|includ|degrad).*{_PSF}|{_PSF}.*(convol|blur|appl|added|includ|\d)"
    r"|^(?!.*(spectr|line|veloc|adaptive|particle|sph\b)).*(?=.*(gauss|moffat|airy|beam)).*(convol|blur)"
)


def blurring_card(header: Header) -> str:
    """Return the card that shows a PSF in an image, such as ``PSF_FWHM = 1.3``, or else an empty text."""
    says, card = max(_statements(header), key=lambda one: one[0], default=(_Says.OFF, ""))
    return card if says in (_Says.DETAIL, _Says.WIDTH, _Says.ON) else ""


def _statements(header: Header) -> Iterator[tuple[_Says, str]]:
    for key, value in header.items():
        if key.upper() in TEXT_CARDS:
            for line in str(value).splitlines():
                for sentence in re.split(r"[;.] | but ", line[:_CARD].lower()):
                    if (denied := _DENIED.search(sentence)) or _DONE.search(sentence):
                        yield _Says.OFF if denied else _Says.ON, f"{key.upper()} {line.strip()}"
        elif (says := _card_says(key.lower(), value)) is not None:
            yield says, f"{key} = {value}"


def _card_says(key: str, value: Any) -> _Says | None:
    if key == "extname":
        name = str(value).lower()
        return (
            _Says.PRISTINE
            if _PRISTINE_NAME.search(name)
            else _Says.ON
            if _BLURRED_NAME.search(name)
            else None
        )
    if not _OF_A_PSF.search(key) or _OF_ANOTHER_THING.search(key):
        return None
    text = str(value).strip()[:_CARD].lower() if isinstance(value, str | int | float) else ""
    off = _OFF.fullmatch(text)
    if text and (switch := _SWITCH.fullmatch(re.sub(r"[\W_]", "", key))) and (off or _ON.fullmatch(text)):
        return _Says.OFF if bool(off) != (switch[1] in ("no", "un")) else _Says.ON
    if _WIDTH.search(key):
        return _Says.NO_WIDTH if off else _Says.WIDTH
    return None if off else _Says.DETAIL
