"""The base of everything that a model file may hold."""

from dataclasses import fields
from typing import Any, ClassVar

import numpy as np


class Record:
    """A frozen dataclass of numbers, strings, arrays, tuples and other records.

    The names of the subclasses and of their fields are the model file's format.
    """

    kinds: ClassVar[dict[str, type["Record"]]] = {}
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        Record.kinds[cls.__name__] = cls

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
