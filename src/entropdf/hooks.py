"""What a lower layer offers but a higher one does. The package fills these in when it is imported."""

from collections.abc import Callable
from typing import Any

notebook_card: Callable[[Any], str]
stand_in: Callable[[Any, tuple[int, ...]], Any]  # a density as a model given some of its columns
