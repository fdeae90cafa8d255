"""Results go to standard output, and notes to standard error."""

import json
import sys
from collections.abc import Sequence
from typing import Any

from entropdf.text import printable
lazy from entropdf import Conditional, Density
lazy from entropdf.assess.results import plain, table


def say(text: object) -> None:
    print(printable(str(text)), flush=True)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def note_additions(part: Density, whole: Density | Conditional) -> None:
    """What taking a marginal or a conditional added to the report, such as that it extrapolates."""
    for text in part.report.notes[len(whole.report.notes) :]:
        note(f"Note: {text}")


def say_json(content: Any) -> None:
    say(json.dumps(plain(content), indent=2, allow_nan=False))


def say_result(result: Any, as_json: bool) -> None:
    if as_json:
        say_json(result.to_dict())
    else:
        say(result)


def say_table(rows: Sequence[Sequence[str]]) -> None:
    say(table([[printable(cell) for cell in row] for row in rows]))
