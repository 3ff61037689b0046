"""YAML as a study needs it: within limits, and without the rules that change a value unannounced.

YAML 1.2 loaders would not do: they read a simulation named 010 as 10, and ruamel.yaml lets a key be repeated
beside a merge key.
"""

import re
from itertools import chain
from typing import Any, NoReturn

import yaml

from llrcore.errors import InputError
from llrcore.io import urls
from llrcore.io.limits import MOST_STUDY_BYTES, MOST_STUDY_DEPTH

_TOO_DEEP = f"it is nested more than {MOST_STUDY_DEPTH} deep"


def read_yaml(url: str) -> Any:
    """Return a file's plain values. No message quotes a line, which may hold a secret."""
    text = urls.read(url, start=0, end=MOST_STUDY_BYTES + 1)
    if len(text) > MOST_STUDY_BYTES:
        raise InputError(f"{url} has more than {MOST_STUDY_BYTES:,} bytes, so it is not a study.")
    try:
        loader = yaml.SafeLoader(text)
        if (root := loader.get_single_node()) is None:
            return None
        _vet(root, MOST_STUDY_BYTES)
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        mark: Any = error.problem_mark
        line = "".join(mark.buffer.splitlines()[mark.line :][:1])
        is_glob = re.search(r": +(\*[./*_]|\{(id|field)\})", line)
        hint = " Put quotes around a path that starts with * or {." if is_glob else ""
        raise InputError(f"{url}, line {mark.line + 1}: not valid YAML: {error.problem}.{hint}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{url} is not YAML text in UTF-8: {error}") from None
    except (RecursionError, ValueError, LookupError, OverflowError) as error:
        problem = _TOO_DEEP if isinstance(error, RecursionError) else "a value does not suit its type"
        raise InputError(f"{url} is not valid YAML: {problem}.") from None


def _vet(node: yaml.Node, left: int, depth: int = 0) -> int:
    """Check a node with its aliases written out, and return how many of the ``left`` bytes remain."""

    def refuse(problem: str, at: yaml.Node = node) -> NoReturn:
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=at.start_mark)

    if depth > MOST_STUDY_DEPTH:
        refuse(_TOO_DEEP)
    if left <= 0:
        refuse(f"its aliases expand to more than {MOST_STUDY_BYTES:,} bytes")
    if isinstance(node, yaml.ScalarNode):
        if re.search("[\0\ud800-\udfff]", node.value):
            refuse("an escape stands for no usable character")
        # YAML reads snapshot 072 as octal, 1:30 in base 60 and a name as a date. As text, they stay as meant.
        is_odd = node.tag.endswith((":int", ":float")) and re.fullmatch(r"[+-]?0[\d_]+|.*:.*", node.value)
        if is_odd or node.tag.endswith(":timestamp"):
            node.tag = yaml.SafeLoader.DEFAULT_SCALAR_TAG
        return left - 1 - len(node.value)
    is_mapping, seen = isinstance(node, yaml.MappingNode), set()
    for key, _ in node.value if is_mapping else ():
        if isinstance(key, yaml.ScalarNode):
            if key.value in seen:
                refuse(f"the key {key.value!r} is repeated", key)
            seen.add(key.value)
    for part in chain(*node.value) if is_mapping else node.value:
        left = _vet(part, left, depth + 1)
    return left - 1
