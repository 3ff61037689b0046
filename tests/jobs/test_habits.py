"""The version, the help, completion in a real shell, and progress off a terminal."""

import io
import json
import logging
import os
import pty
import re
import select
import subprocess
import sys
import tomllib
from itertools import pairwise
from pathlib import Path

import pytest
import typer
from rich.console import Console

from llrjobs.cli import PANELS, app
from llrjobs.runners.toy import write_toy_universe
from llrjobs.telemetry import logs, progress
from support import REPOSITORY, llr, program


def test_the_version_is_the_projects():
    version = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["version"]
    assert llr("--version").stdout == f"galaxy-llr {version}\n"


def test_the_help_lists_every_command_in_its_panel_and_loads_no_science():
    shown = llr("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1", "COLUMNS": "200"})
    commands = typer.main.get_command(app).commands
    expected = [word for title, names in PANELS.items() for word in (title, *filter(commands.get, names))]
    assert re.findall(r"(?m)(?:^╭─ (?!Options)|^│ )(\w+(?: \w+)*?)(?= ─|  )", shown.stdout) == expected
    imported = set(re.findall(r"(?m)\| +(\w+)$", shown.stderr))
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "pydantic", "astropy", "fsspec", "yaml"}


def test_bash_completes_commands_options_and_paths(tmp_path):
    (tmp_path / "my study.yaml").touch()
    (tmp_path / "results").mkdir()
    typed = {
        "llr eval\t": "llr evaluate",
        "llr init sim\t--zero\t": "llr init simulation --zero-point-mag",
        "llr check my\t": r"llr check my\ study.yaml",
        "llr run x --out res\t": "llr run x --out results/",
    }
    keyboard, terminal = pty.openpty()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    settings = {"env": os.environ | {"HOME": str(tmp_path), "PATH": path}, "cwd": tmp_path}
    bash = [program("bash"), "--noprofile"]
    subprocess.run(
        [*bash, "-c", "llr --install-completion; exit"], check=True, capture_output=True, **settings
    )
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen([*bash, "-i"], start_new_session=True, **streams, **settings) as shell:
        try:
            for keys, line in typed.items():
                # Ctrl-A goes to the start of the line, to have it printed instead of run.
                os.write(keyboard, f"{keys}\x01echo 'typed'':\x05:end'\n".encode())
                screen = ""
                while not (found := re.search(r"typed:(.*?) *:end", screen)):
                    assert select.select([keyboard], [], [], 60)[0], screen
                    screen += os.read(keyboard, 4096).decode(errors="replace")
                assert found[1] == line
        finally:
            shell.kill()
            os.close(keyboard)
            os.close(terminal)


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(progress, "monotonic", lambda: now[0])
    monkeypatch.delenv("LLR_LOG_FORMAT", raising=False)
    return now


def counted(clock, amounts, total, **console):
    """Return what is shown of work that advances by these amounts, one a second."""
    with progress.Display(Console(file=(file := io.StringIO()), width=200, **console)) as display:
        counter = display.counter("[b]train", total, "steps")
        for amount in amounts:
            clock[0] += 1
            counter.advance(amount)
    return file.getvalue()


def test_lines_give_the_count_and_the_time_left_at_a_calm_rate(clock):
    assert counted(clock, [10] * 14, 140) == ""
    lines = counted(clock, [10] * 3600, 36_000).splitlines()
    assert lines[0] == "[b]train             150 of 36,000 steps, 15 s so far, about 60 min left"
    done = [int(re.search(r"([\d,]+) of", line)[1].replace(",", "")) for line in lines]
    pauses = [(later - earlier) / 10 for earlier, later in pairwise(done)]
    assert (min(pauses), max(pauses)) == (15, 300)


def test_resumed_work_does_not_shorten_the_time_left(clock):
    lines = counted(clock, [0, 3000, *[0] * 13, *[10] * 45], 4000).splitlines()
    assert lines[0].endswith("3,000 of 4,000 steps, 15 s so far")
    assert lines[-1].endswith("3,450 of 4,000 steps, 60 s so far, about 55 s left")


def test_a_terminal_gets_a_bar_instead(clock):
    shown = counted(clock, [10] * 60, 1000, force_terminal=True, force_interactive=True)
    assert "[b]train" in shown
    assert "━" in shown
    assert "150 of 1,000" not in shown


def test_a_json_log_gets_events_and_no_text(clock, monkeypatch, caplog):
    monkeypatch.setenv("LLR_LOG_FORMAT", "json")
    monkeypatch.setattr(logs.log, "propagate", True)
    with caplog.at_level(logging.INFO, "llr"):
        assert counted(clock, [10] * 15, 1000, force_terminal=True) == ""
    (line,) = (json.loads(logs._JsonFormatter().format(record)) for record in caplog.records)
    counts = {"done": 150, "total": 1000, "unit": "steps", "seconds_left": 85}
    assert line.items() >= ({"message": "Progress", "work": "[b]train"} | counts).items()


def test_the_toy_universe_counts_its_galaxies(tmp_path, monkeypatch):
    seconds = iter(range(0, 10**6, 1000))
    monkeypatch.setattr(progress, "monotonic", lambda: next(seconds))
    console = Console(file=(file := io.StringIO()), width=200)
    write_toy_universe(str(tmp_path), seed=0, observed=9, simulated=1, workers=1, console=console)
    assert file.getvalue().splitlines()[-1].startswith("toy universe         15 of 15 galaxies")
