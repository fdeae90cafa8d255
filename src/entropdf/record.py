"""The base of everything that a model file may hold."""

from dataclasses import fields
from typing import Any, ClassVar

import numpy as np


class Record:
    """A frozen dataclass of numbers, strings, arrays, tuples and other records.

    A class that is saved states its place in the file: `class Tail(Record, saved="tail: scale shape")`.
    That is its tag, then a key for each field in turn. Tags and keys are the format; the names in the code
    are free to change. A subclass that states nothing is saved as its parent.
    """

    tagged: ClassVar[dict[str, type[Record]]] = {}
    tag: ClassVar[str]
    keys: ClassVar[tuple[str, ...]]
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls, saved: str = "") -> None:
        if saved:
            cls.tag, keys = saved.split(":")
            cls.keys = tuple(keys.split())
            Record.tagged[cls.tag] = cls

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, np.ndarray):
                value = np.array(value, order="C")
                value.flags.writeable = False
                object.__setattr__(self, field.name, value)

    def __getstate__(self) -> dict[str, Any]:
        """Pickles leave the caches out: they are large, and some hold closures."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def field_names(cls) -> dict[str, str]:
        """For each key in the file, the field that it holds."""
        names = [field.name for field in fields(Record.tagged[cls.tag])]
        return dict(zip(cls.keys, names, strict=True))
