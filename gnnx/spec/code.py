"""How a spec names the user's code, and the arguments for it. Nothing here imports that code."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, PlainValidator, ValidationInfo, WithJsonSchema

from gnnx.spec.fields import FLAGS, NUMBER, to_path
from gnnx.spec.wording import shown

FROM_PYTHON = "<passed from Python>"
"""What `model.module` holds for a module that was handed to `gnnx.run`, and so has no name to import."""


class Unquoted(str):
    """A YAML scalar that was written without quotes."""

    __slots__ = ()


def to_code_name(value: Any, info: ValidationInfo) -> str:
    """`FILE.py:name` with the file's path made absolute, or `package.module:name` as it is."""
    if value == FROM_PYTHON:
        return FROM_PYTHON
    source, _, name = value.rpartition(":") if isinstance(value, str) else ("", "", "")
    if _is_dotted(name) and source.endswith(".py"):
        return f"{to_path(source, info)}:{name}"
    if _is_dotted(name) and _is_dotted(source):
        return f"{source}:{name}"
    raise ValueError(f"expected FILE.py:name or package.module:name, such as models.py:Net, not {shown(value)}")


def _is_dotted(name: str) -> bool:
    return all(part.isidentifier() for part in name.split("."))


def typed(value: Any) -> Any:
    """The value with YAML's unquoted scalars read as numbers, booleans and None. Anything else stays as it is."""
    if type(value) is dict:
        return {key: typed(item) for key, item in value.items()}
    if type(value) is list:
        return [typed(item) for item in value]
    if not isinstance(value, Unquoted):
        return value
    if re.fullmatch(r"[-+]?[0-9]+(_[0-9]+)*", value):
        return int(value)
    if re.fullmatch(NUMBER, value) or re.fullmatch(r"[-+]?\.(inf|Inf|INF)", value):
        return float(value.lower().replace(".inf", "inf"))
    return None if value == "None" else FLAGS.get(value.lower(), str(value))


CodeName = Annotated[
    str, PlainValidator(to_code_name), WithJsonSchema({"type": "string", "pattern": f"^(.+:.+|{FROM_PYTHON})$"})
]
Arguments = Annotated[dict[str, Any], AfterValidator(typed)]
