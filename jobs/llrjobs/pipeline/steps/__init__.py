"""One thin module per pipeline step: load, call llrcore, save.

Each has ``run(plan, task, writer, advance)``. It stores its results through ``writer`` and reports its
progress, in units of ``task.work``, to ``advance``.
"""
