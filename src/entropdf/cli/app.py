"""The commands, and how each of them ends when it can't go on."""

import os
import re
import sys
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from entropdf import DataError
from entropdf.cli import assessing, demo, engineering, fitting, predicting, queries, rows
from entropdf.cli.groups import with_groups_spread
from entropdf.cli.output import note, say
from entropdf.version import __version__

app = typer.Typer(
    help="Turn samples into a probability density without being told its form. Try: entropdf demo",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"entropdf {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def _in_command_terms(message: str) -> str:
    """The library names Python's options."""
    message = re.sub(
        r"(\w+)=\{'(.*)': \.\.\.\}", lambda found: f"--{found[1].replace('_', '-')} '{found[2]}=...'", message
    )
    message = re.sub(r"kinds=\{'(.*)': '(\w+)'\}", r"--kinds '\1=\2'", message)
    return message.replace("`columns=`", "-c").replace("Use method 'auto'", "Use --method auto")


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**arguments: Any) -> None:
        try:
            command(**arguments)
        except BrokenPipeError:  # the reader, such as `head`, has all that it wants
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (DataError, OSError, MemoryError) as error:
            note(f"Error: {_in_command_terms(str(error)) or 'There is not enough memory.'}")
            raise typer.Exit(2) from None

    return run


_COMMANDS: dict[str, Callable[..., None]] = {
    "fit": fitting.fit,
    "show": fitting.show,
    "eval": rows.evaluate,
    "predict": predicting.predict,
    "impute": rows.impute,
    "sample": rows.sample,
    "quantile": queries.quantile,
    "probability": queries.probability,
    "life": engineering.life,
    "basis": engineering.basis,
    "return-level": engineering.return_level,
    "contour": engineering.contour,
    "check": assessing.check,
    "compare": assessing.compare,
    "study": assessing.study,
    "demo": demo.demo,
}
for _name, _command in _COMMANDS.items():
    app.command(_name)(_guarded(with_groups_spread(_command)))
