"""YAML as a study needs it: within limits, and without the rules that change a value unannounced."""

import re
from typing import Any

import yaml

from llrcore.errors import InputError
from llrcore.io import urls
from llrcore.io.limits import MOST_STUDY_BYTES, MOST_STUDY_DEPTH


def read_yaml(url: str) -> Any:
    """Return a file's plain values. No message quotes a line, which may hold a secret."""
    text = urls.read(url, start=0, end=MOST_STUDY_BYTES + 1)
    if len(text) > MOST_STUDY_BYTES:
        raise InputError(f"{url} has more than {MOST_STUDY_BYTES:,} bytes, so it is not a study.")
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        hint = " Put quotes around a path that starts with * or {." if _starts_with_glob(error) else ""
        raise InputError(f"{url}, line {line}: not valid YAML: {error.problem}.{hint}") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise InputError(f"{url} is not YAML text in UTF-8: {error}") from None


def _starts_with_glob(error: yaml.MarkedYAMLError) -> bool:
    mark = error.problem_mark
    lines = (mark.buffer or "").splitlines()[mark.line :] if mark else []
    return bool(lines and re.search(r": +(\*[./*_]|\{(id|field)\})", lines[0]))


def _refusal(problem: str, node: yaml.Node) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


class _Loader(yaml.SafeLoader):
    def __init__(self, text: bytes) -> None:
        super().__init__(text)
        self._depth = 0
        self._extents: dict[yaml.Node, tuple[int, int]] = {}
        """The size and depth of each finished node, with its aliases written out."""

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        too_deep = f"it is nested more than {MOST_STUDY_DEPTH} deep"
        if parent and self._depth > MOST_STUDY_DEPTH:
            raise _refusal(too_deep, parent)
        self._depth += 1
        is_alias = self.check_event(yaml.AliasEvent)
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if not is_alias:
            self._extents[node] = self._extent(node)
        if node not in self._extents or self._depth + self._extents[node][1] > MOST_STUDY_DEPTH:
            raise _refusal(too_deep, node)
        if self._extents[node][0] > MOST_STUDY_BYTES:
            raise _refusal(f"its aliases expand to more than {MOST_STUDY_BYTES:,} bytes", node)
        return node

    def _extent(self, node: yaml.Node) -> tuple[int, int]:
        if isinstance(node, yaml.ScalarNode):
            if re.search("[\0\ud800-\udfff]", node.value):
                raise _refusal("an escape stands for no usable character", node)
            return 1 + len(node.value), 0
        parts = (
            [part for pair in node.value for part in pair]
            if isinstance(node, yaml.MappingNode)
            else node.value
        )
        sizes, depths = zip((1, 0), *(self._extents[part] for part in parts), strict=True)
        return sum(sizes), 1 + max(depths)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if node.tag.endswith((":int", ":float")) and re.fullmatch(r"[+-]?0[\d_]+|.*:.*", str(node.value)):
            # YAML reads snapshot 072 as octal, and 1:30 in base 60. As text, a setting reads them as meant.
            return str(node.value)
        if node.tag.endswith(":timestamp"):
            return str(node.value)
        try:
            return super().construct_object(node, deep)
        except (ValueError, KeyError, IndexError):
            raise _refusal("a value does not suit its type", node) from None

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        """Refuse a repeated key, which YAML would let replace the first without a word."""
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise _refusal(f"the key {key.value!r} is repeated", key)
                seen.add(key.value)
        return super().construct_mapping(node, deep)
