"""The example notebook, through a real kernel, on a small toy universe."""

import subprocess
import sys

import nbformat

from support import REPOSITORY

NOTEBOOK = REPOSITORY / "examples/notebook.ipynb"


def test_it_is_stored_without_outputs():
    cells = [cell for cell in nbformat.read(NOTEBOOK, 4).cells if cell.cell_type == "code"]
    assert cells
    assert not any(cell.outputs or cell.execution_count for cell in cells)


def test_it_runs_and_every_cell_shows_its_result(tiny_run, tiny_study, tmp_path):
    (demo := tmp_path / "out/demo").mkdir(parents=True)
    for name, path in {"toy-1": tiny_study.parent, **{one.name: one for one in tiny_run.iterdir()}}.items():
        (demo / name).symlink_to(path)
    (copy := tmp_path / "examples" / NOTEBOOK.name).parent.mkdir()
    copy.write_bytes(NOTEBOOK.read_bytes())
    execute = [sys.executable, "-m", "jupyter_core", "execute", "--inplace", copy]
    done = subprocess.run(execute, capture_output=True, text=True, timeout=900, check=False)
    assert done.returncode == 0, done.stderr

    cells = [cell for cell in nbformat.read(copy, 4).cells if cell.cell_type == "code"]
    shown = [cell.outputs[-1].data for cell in cells]
    assert sum("image/png" in one for one in shown) == 3
    assert max(len(one["text/plain"]) for one in shown) < 6000
    assert "<td" in shown[0]["text/html"]
    assert "1 simulation against the synthetic galaxies" in shown[-1]["text/html"]
    progress = "".join(output.get("text", "") for output in cells[-1].outputs)
    assert "ran 1 of 1 tasks" in progress
    assert "\x1b" not in progress
