"""The parts of the manual that come from the code. `python -m docs.generate` writes them again.

A page holds each between the lines ``<!-- generated: NAME -->`` and ``<!-- end of generated -->``.
"""
