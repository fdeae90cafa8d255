#!/usr/bin/env python3
"""Set up `.venv` beside this file, if need be, and run something in it.

python3 run.py demo     any `entropdf` command, with its arguments
python3 run.py test     the tests; further arguments go to pytest
python3 run.py lint     ruff, mypy and the import rules
python3 run.py docs     build the manual into site/
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
TOOLS = HOME / ("Scripts" if os.name == "nt" else "bin")
LINTERS = (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"])


def install(extra):
    stamp, wanted = (
        HOME / f"installed-{extra}",
        hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest(),
    )
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing into {HOME} ...", file=sys.stderr)
    if not TOOLS.exists():
        venv.create(HOME, with_pip=True)
    target = f"{ROOT}[{extra}]" if extra else str(ROOT)
    subprocess.run([TOOLS / "python", "-m", "pip", "install", "--quiet", "--editable", target], check=True)
    stamp.write_text(wanted)


def main(arguments):
    if sys.version_info < (3, 15):  # noqa: UP036
        return "entropdf needs Python 3.15 or later."
    if arguments[:1] == ["test"]:
        install("test")
        return subprocess.call([TOOLS / "pytest", "-n", "2", "--dist", "worksteal", *arguments[1:]], cwd=ROOT)
    if arguments == ["lint"]:
        install("test,lint")
        return max(subprocess.call([TOOLS / tool, *options], cwd=ROOT) for tool, *options in LINTERS)
    if arguments == ["docs"]:
        install("docs")
        return subprocess.call([TOOLS / "mkdocs", "build", "--strict"], cwd=ROOT)
    install("")
    return subprocess.call([TOOLS / "entropdf", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
