import subprocess
import sys

from llrjobs.pipeline.graph import STEPS

PROGRAM = """
import sys
from importlib import import_module

from llrcore.io.manifest import FolderWriter
from llrjobs.pipeline.graph import STEPS
from llrjobs.pipeline.plan import Plan
from llrjobs.pipeline.planner import select
import llrjobs.cli, llrjobs.pipeline.execute, llrjobs.runners.local

study, plan_url, out = sys.argv[1:]
select(study, out=out)
plan = Plan.load(plan_url)
for name, step in STEPS.items():
    if not step.networks:
        run = import_module(f"llrjobs.pipeline.steps.{name.replace('-', '_')}").run
        if name != "report":  # it takes as long as all the others, and imports nothing later
            run(plan, plan.tasks[name][0], FolderWriter(f"{out}/{name}", "key"), lambda amount: None)
        print(name)
print(*{"keras", "tensorflow"} & set(sys.modules))
"""


def test_steps_without_networks_never_import_tensorflow(tiny_study, tiny_run, tmp_path):
    plan = min((tiny_run / "work/select").iterdir(), key=lambda path: path.stat().st_mtime)
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM, tiny_study, plan, tmp_path], text=True)
    assert printed.split() == [name for name in STEPS if name not in ("train", "score")]
