"""Reads YAML as plain text, lists and mappings, and leaves each type to the schema.

So a sensor called `no`, `0x00158d` or `007` keeps its name.
"""

import re
from pathlib import Path
from typing import Any

import yaml

from pipeline.core.errors import InputError

_FAULTS = {
    rb"\t": "indent with spaces, not tabs",
    rb"\xc2\xa0": "retype its no-break space",
    rb"topic: *[^\s'\"]*\{": "put the topic in quotes",
    rb"(?m)^.+corrections: \[": "`corrections` must start a line, with no spaces before it",
}


class _TextLoader(yaml.BaseLoader):
    def construct_scalar(self, node: Any) -> Any:
        return None if node.style is None and node.value in ("", "~", "null") else node.value

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        merged: dict[Any, Any] = {}
        own: dict[Any, Any] = {}
        for key, value in node.value:
            if key.value == "corrections" and key.value in own:
                # Repeats add up, so that a printed correction can be appended to any file.
                lists = own[key.value] or [], self.construct_object(value, deep=True) or []
                if all(isinstance(rules, list) for rules in lists):
                    own[key.value] = lists[0] + lists[1]
                    continue
            if not isinstance(key, yaml.ScalarNode) or key.value in own:
                problem = f"{key.value} is set twice" if isinstance(key.value, str) else "put {...} in quotes"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            if key.value == "<<" and isinstance(value, yaml.MappingNode):
                merged |= self.construct_mapping(value)
            else:
                own[key.value] = self.construct_object(value, deep=True)
        return merged | own


def read_file(file: Path) -> dict[str, Any]:
    try:
        tree = yaml.load(file.read_bytes(), _TextLoader)
    except OSError as error:
        raise InputError(f"cannot read the settings file {file}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        # The library's own message quotes the line, which may hold a password.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        near = b"".join(file.read_bytes().splitlines()[max(line - 2, 0) : line])
        remedy = next((f"; {hint}" for sign, hint in _FAULTS.items() if re.search(sign, near)), "")
        raise InputError(f"{file}, line {line}: not valid YAML: {error.problem}{remedy}") from None
    except yaml.YAMLError:
        raise InputError(f"{file} is not UTF-8 text; save it as UTF-8") from None
    if not isinstance(tree, dict | None):
        raise InputError(f"{file}: expected keys and values, such as `windows: [24h, 7d]`")
    return tree or {}


def read_variable(name: str, text: str) -> Any:
    try:
        return yaml.load(text, _TextLoader)
    except yaml.YAMLError:
        raise InputError(f"{name}: write it as JSON or one line of YAML") from None


def write(tree: Any) -> str:
    return yaml.safe_dump(tree, sort_keys=False, allow_unicode=True, default_flow_style=False)
