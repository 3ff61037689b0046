"""What the fork server imports once, so that a fault meets a step at work and not among its imports."""

from importlib import import_module

from faults.scope import STEPS_TRIED, THOROUGH
from llrjobs.pipeline.tensorflow_setup import load_tensorflow
from llrjobs.runners.workers import limit_numpy_threads

limit_numpy_threads()
if THOROUGH:
    load_tensorflow(whole_node=False)
for module in ("s3fs", "llrjobs.cli", "llrjobs.pipeline.execute", "faults.process"):
    import_module(module)
for step in STEPS_TRIED:
    import_module(f"llrjobs.pipeline.steps.{step.replace('-', '_')}")
