"""Reading YAML that people write: plain data only, bounded in size, with the place of every key."""

import re
from pathlib import Path
from typing import Any

import yaml

from tom_bench.catalog.files import read_text
from tom_bench.errors import UsageError

MAX_BYTES, MAX_VALUES, MAX_DEPTH = 200_000, 100_000, 20
TAG = "tag:yaml.org,2002:"
# YAML 1.2's scalars. PyYAML follows 1.1, in which 1e-3 is text, 010 is eight and `no` is false.
SCALARS = {
    "null": (r"~|null|", lambda text: None),
    "bool": (r"true|false", lambda text: text.lower() == "true"),
    "int": (r"[-+]?[0-9](_?[0-9]){0,99}", int),
    "float": (r"[-+]?([0-9](_?[0-9])*(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?", float),
}


class Placed(dict[str, Any]):
    """A mapping that knows where each of its keys was written."""

    def __init__(self) -> None:
        super().__init__()
        self.places: dict[str, str] = {}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: dict[Any, Any] = {}

    def fetch_flow_collection_start(self, token: Any) -> None:
        # The scanner's time grows with the square of this depth.
        if self.flow_level > MAX_DEPTH:
            raise RecursionError
        super().fetch_flow_collection_start(token)


for _kind, (_pattern, _) in SCALARS.items():
    _Loader.add_implicit_resolver(TAG + _kind, re.compile(f"({_pattern})$", re.IGNORECASE), None)


def _build(root: yaml.Node, name: str) -> Any:
    count = 0

    def build(node: yaml.Node, depth: int) -> Any:
        nonlocal count
        count += 1
        place, kind = f"{name}, line {node.start_mark.line + 1}", node.tag.removeprefix(TAG)
        if count > MAX_VALUES:
            raise UsageError(f"{name} holds more than {MAX_VALUES:,} values, once its aliases are expanded.")
        if depth > MAX_DEPTH:
            raise RecursionError
        if isinstance(node, yaml.ScalarNode) and kind == "str":
            return node.value
        if isinstance(node, yaml.ScalarNode) and kind in SCALARS:
            pattern, convert = SCALARS[kind]
            if re.fullmatch(pattern, node.value, re.IGNORECASE):
                return convert(node.value)
        if isinstance(node, yaml.SequenceNode) and kind == "seq":
            return [build(item, depth + 1) for item in node.value]
        if not (isinstance(node, yaml.MappingNode) and kind == "map"):
            raise UsageError(f"{place}: the tag {kind!r} is not allowed here. Write a plain value.")
        mapping, merged = Placed(), []
        for key, value in node.value:
            place = f"{name}, line {key.start_mark.line + 1}"
            if not isinstance(key, yaml.ScalarNode):
                raise UsageError(f"{place}: a key must be plain text.")
            if key.value in mapping:
                raise UsageError(
                    f"{place}: duplicate key {key.value!r}, first at {mapping.places[key.value]}."
                )
            content = build(value, depth + 1)
            if key.value == "<<":
                merged += content if isinstance(content, list) else [content]
                if not all(isinstance(each, Placed) for each in merged):
                    raise UsageError(f"{place}: only mappings can be merged with `<<`.")
            else:
                mapping[key.value], mapping.places[key.value] = content, place
        for other in merged:
            for each in other:
                mapping.setdefault(each, other[each])
                mapping.places.setdefault(each, other.places[each])
        return mapping

    return build(root, 0)


def parse(text: str, name: str) -> Any:
    """The data in `text`. Errors call the text `name`."""
    try:
        root = yaml.compose(text, _Loader)
        return None if root is None else _build(root, name)
    except RecursionError:
        raise UsageError(f"{name} is nested more than {MAX_DEPTH} deep.") from None
    except yaml.MarkedYAMLError as error:
        assert error.problem_mark
        mark = error.problem_mark
        problem = " ".join(filter(None, [error.context, error.problem]))
        if text[mark.index : mark.index + 1] == "\t":
            problem = "YAML does not allow a tab here. Use spaces"
        elif (index := text.find("\N{NO-BREAK SPACE}")) >= 0:
            line = text.count("\n", 0, index) + 1
            problem += f". Line {line} has a no-break space, where YAML needs a plain one"
        raise UsageError(f"{name}, line {mark.line + 1}, column {mark.column + 1}: {problem}.") from None
    except yaml.YAMLError:
        raise UsageError(f"{name} holds control characters. Save it as plain UTF-8 text.") from None


def read(path: str | Path) -> Placed:
    path = Path(path)
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{path} is larger than {MAX_BYTES:,} bytes, the limit for a YAML file.")
    content = parse(read_text(path), str(path))
    if not isinstance(content, Placed):
        raise UsageError(f"{path} must hold lines of the form `key: value`.")
    return content
