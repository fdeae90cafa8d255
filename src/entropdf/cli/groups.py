"""Let commands share options: Typer itself wants each one written out in each signature."""

from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any


def with_groups_spread(command: Callable[..., None]) -> Callable[..., None]:
    """Typer sees the fields of each dataclass parameter as options; the command gets the dataclass."""
    parameters = signature(command).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in parameters.items() if is_dataclass(p.annotation)
    }
    members = {name: signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def run(**arguments: Any) -> None:
        built = {
            name: groups[name](**{f: arguments.pop(f) for f in fields}) for name, fields in members.items()
        }
        command(**arguments, **built)

    spread = [
        member.replace(kind=Parameter.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for member in (members[name].values() if name in members else [parameter])
    ]
    run.__signature__ = Signature(spread)  # type: ignore[attr-defined]
    run.__annotations__ = {member.name: member.annotation for member in spread}
    return run
