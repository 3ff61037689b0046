"""Every command and option, from their help texts.

Typer's own Markdown cuts summaries short, escapes text as HTML, and drops the panels that say which
scheduler an option is for.
"""

import inspect
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import typer

from docs.generate.markdown import UNDESCRIBED, item
from llrjobs.cli import app


def commands() -> Iterator[str]:
    return _command(typer.Context(typer.main.get_command(app), info_name="llr"))


def _command(context: typer.Context) -> Iterator[str]:
    command: Any = context.command
    yield f"{'#' * max(2, len(context.command_path.split()))} `{context.command_path}`"
    yield inspect.cleandoc(command.help or UNDESCRIBED)
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    yield f"```text\n{usage.replace('{', '').replace('}', '')}\n```"
    panels = defaultdict(list)
    for parameter in command.params:
        if not parameter.hidden:
            panels[parameter.rich_help_panel].append(_parameter(parameter, context))
    for panel, items in panels.items():
        yield from (f"{panel}:" if panel else "", "\n".join(items))
    for name in command.list_commands(context) if hasattr(command, "commands") else ():
        yield from _command(typer.Context(command.get_command(context, name), context, name))


def _parameter(parameter: Any, context: typer.Context) -> str:
    name, text = parameter.get_help_record(context)
    name = name.replace(" range>", ">") if name.startswith("-") else name.split()[0]
    facts = re.sub(r"[][()]", "", text.removeprefix(parameter.help or "")).replace("x>=", "≥ ")
    return item(name, [facts.strip()], parameter.help)
