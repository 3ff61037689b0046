"""Small multiples: a card for each dataset, with the same few panels on the same axes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from llrcore.report import canvas
from llrcore.report.sheet import SMALL, Panel, Sheet
from llrcore.report.spans import Span

_NARROWEST_EM, _WIDEST_EM = 7.0, 30.0
_TALLEST_EM = 54.0


def cards(
    sheet: Sheet,
    headings: Sequence[tuple[str, str]],
    parts: Sequence[str],
    x: Span,
    y: Span,
    *,
    aspect: float = 0.0,
    height_em: float = 0.0,
) -> tuple[list[dict[str, Panel]], float]:
    """Draw empty cards, and return each one's panels by part, and where the last ends.

    ``headings`` has the text and colour of each card, and ``parts`` the title of each panel. A panel's height
    is ``aspect`` times its width, plus ``height_em``. Cards stand side by side where the figure would
    otherwise be taller than a page.
    """
    em, count = sheet.em, len(headings)
    ticks = [text for _, text in y.ticks(6)]
    margin = sheet.length(ticks, SMALL) + (2.6 if y.title else 1.0) * em
    head = (3.2 if len(parts) > 1 else 2.1) * em

    def panel_width(abreast: int) -> float:
        card = (sheet.width - margin - 0.5 * em - 1.8 * em * (abreast - 1)) / abreast
        return (card - 0.7 * em * (len(parts) - 1)) / len(parts)

    def too_large(abreast: int) -> bool:
        width = panel_width(abreast)
        return (
            width > _WIDEST_EM * em
            or -(-count // abreast) * (aspect * width + height_em * em + head) > _TALLEST_EM * em
        )

    abreast = 1
    while abreast < count and too_large(abreast) and panel_width(abreast + 1) >= _NARROWEST_EM * em:
        abreast += 1
    width = min(panel_width(abreast), _WIDEST_EM * em)
    height = aspect * width + height_em * em
    step = len(parts) * (width + 0.7 * em) + 1.1 * em
    spare = (sheet.width - margin - abreast * step + 1.3 * em) / 2
    texts = canvas.labels([text for text, _ in headings], sheet.letters(step - 3 * em))

    laid_out = []
    for index, (text, (_, colour)) in enumerate(zip(texts, headings, strict=True)):
        row, column = divmod(index, abreast)
        left, top = spare + margin + step * column, head + row * (height + head + 0.3 * em)
        sheet.line([left + 0.3 * em], [top - head + 1.2 * em], marker="s", color=colour)
        sheet.text(left + em, top - head + 1.2 * em, text)
        panels = {}
        for place, part in enumerate(parts):
            panel = Panel(sheet, left + place * (width + 0.7 * em), top, width, height, x, y)
            panel.frame(x_labels=index + abreast >= count, y_labels=column == place == 0)
            if len(parts) > 1:
                sheet.text(panel.left, top - 0.7 * em, part, size=SMALL, faint=True)
            panels[part] = panel
        laid_out.append(panels)
    whole = replace(
        panel, left=spare + margin, top=head, width=step * abreast - 1.8 * em, height=panel.bottom - head
    )
    whole.y_title(spare)
    return laid_out, whole.x_title()


def key(sheet: Sheet, top: float, entries: Mapping[str, Mapping[str, object]]) -> float:
    """List the texts of some styles of line across the sheet, and return where they end."""
    em, left = sheet.em, 0.5 * sheet.em
    for text, style in zip(
        canvas.labels(entries, sheet.letters(sheet.width) - 8), entries.values(), strict=True
    ):
        length = sheet.length([text], SMALL) + 4.2 * em
        if left > em and left + length > sheet.width:
            left, top = 0.5 * em, top + 1.3 * em
        sheet.line([left, left + em, left + 2 * em], [top + 0.5 * em] * 3, markevery=[1], **style)
        sheet.text(left + 2.5 * em, top + 0.5 * em, text, size=SMALL)
        left += length
    return top + 1.6 * em
