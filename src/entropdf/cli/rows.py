"""`eval`, `impute` and `sample`, which stream rows of any number."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Option
lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy from pyarrow import Array, RecordBatch

from entropdf import DataError
from entropdf.cli.options import (
    Columns,
    File,
    Given,
    Model,
    Reading,
    Seed,
    Texts,
    load_model,
    load_part,
    no_order,
    option,
)
from entropdf.cli.output import note
from entropdf.cli.paths import check_outputs, rereadable
from entropdf.progress import progress
from entropdf.text import listed
lazy from entropdf import Conditional, Density
lazy from entropdf.arrays import Generator
lazy from entropdf.cli.tables import csv_name, write_table
lazy from entropdf.data.files import ReadOptions, open_table
lazy from entropdf.data.files.arrow import numpy_batch
lazy from entropdf.data.files.source import unique_names
lazy from entropdf.data.files.table_file import TableFile
lazy from entropdf.density.density import LINE_BLOCK

Table = Annotated[Path | None, option("FILE", "Write a .csv or .parquet file.", "-o", "--output")]
FileColumns = Annotated[
    Texts, option("COLUMN", "Where the file's names differ: its columns, in the model's order.", "--read")
]


def evaluate(
    model: Model,
    file: File,
    *,
    output: Table = None,
    columns: Columns = None,
    given: Given = None,
    read: FileColumns = None,
    cdf: Annotated[bool, Option("--cdf", help="Add cdf and sf, for one column.")] = False,
    outlier_score: Annotated[
        bool, Option("--outlier-score", help="Add the mass of all denser points: near 1 for an outlier.")
    ] = False,
    reading: Reading,
) -> None:
    """Print a file's rows, with their pdf and logpdf. Columns are matched by name."""
    output = None if str(output) == "-" else output
    check_outputs([model, file], output)
    density = load_model(model, columns, given)
    if density.report.given and (cdf or outlier_score):
        raise DataError("--cdf and --outlier-score need one density. Use --given, or `entropdf predict`.")
    if cdf and density.dim > 1:
        raise DataError("--cdf needs one column. Choose it with -c.")
    if cdf and density.columns[0].labels:
        raise no_order(density.names[0], "cdf")
    with rereadable(file) as source:
        table = _opened(source, density, read, reading)
        write_table(_scored(table, density, ["cdf", "sf"] * cdf + ["outlier_score"] * outlier_score), output)
    for text in table.notes:
        note(f"Note: {text}")


def _opened(source: str, density: Density | Conditional, read: Texts, reading: Reading) -> TableFile:
    names = file_columns(source, density, read, reading)
    labels = {name: column.labels for name, column in zip(names, density.columns, strict=True)}
    return open_table(source, names, options=ReadOptions(**reading.options()), labels=labels)


def file_columns(
    source: str, density: Density | Conditional, read: Texts, reading: Reading
) -> tuple[str, ...]:
    """The names under which a file holds the model's columns."""
    if read and len(read) != density.dim:
        raise DataError(f"Give --read once for each of the model's columns: {', '.join(density.names)}.")
    if not read and (written := tuple(map(csv_name, density.names))) != density.names:
        with suppress(DataError):  # the file may be one that `sample` wrote
            return open_table(source, written, options=ReadOptions(**reading.options())).names
    return tuple(read or density.names)


def _scored(table: TableFile, density: Density | Conditional, extras: list[str]) -> Iterator[RecordBatch]:
    rows = gaps = zeros = 0
    with progress("Evaluating", table.estimated_rows) as advance:
        for originals, values in table.rows():
            x = values[:, 0] if density.dim == 1 else values
            logpdf = density.logpdf(x)
            with np.errstate(over="ignore"):
                scores = {"pdf": np.exp(logpdf), "logpdf": logpdf}
            yield extended(
                table, originals, values, scores | {name: getattr(density, name)(x) for name in extras}
            )
            rows, gaps = rows + len(values), gaps + int(np.isnan(logpdf).sum())
            zeros += int(np.isneginf(logpdf).sum())
            advance(len(values))
    if not rows:
        raise DataError("There are no rows of data.")
    if gaps:
        note(f"Note: a missing value or a limit leaves {gaps:,} of the {rows:,} rows without a density.")
    if zeros:
        note(f"Note: {zeros:,} of the {rows:,} rows are impossible under the model, and have pdf 0.")
    for name, column in zip(table.names, density.columns, strict=True):
        if unseen := table.labels.get(name, ())[len(column.labels) :]:
            note(f"Note: {name!r} has labels that the model never saw: {listed(list(map(repr, unseen)))}.")


def extended(table: TableFile, originals: RecordBatch, values: Any, answers: dict[str, Any]) -> RecordBatch:
    """The file's own columns, and then the answers."""
    added, numbers = numpy_batch(answers), numpy_batch(dict(zip(table.names, values.T, strict=True)))
    numeric = set(table.names) - set(table.labels)
    kept = [
        _as_read(column, numbers[name]) if name in numeric and column.type == pa.string() else column
        for name, column in zip(originals.schema.names, originals.columns, strict=True)
    ]
    names = unique_names([*originals.schema.names, *added.schema.names], [])
    return pa.RecordBatch.from_arrays([*kept, *added.columns], list(names))


def _as_read(text: Array, numbers: Array) -> Array:
    """Text such as "1.234,5" goes out as its number. A limit such as "<0.5" has none, and stays text."""
    is_gap = pc.is_nan(numbers)
    is_limit = pc.and_(is_gap, pc.match_substring_regex(text, r"^\s*[<>≤≥＜＞][^<>]+$"))
    if not pc.any(is_limit).as_py():
        return numbers
    return pc.if_else(
        is_gap, pc.if_else(is_limit, text, pa.nulls(len(text), text.type)), numbers.cast(text.type)
    )


def impute(
    model: Model,
    file: File,
    *,
    output: Table = None,
    read: FileColumns = None,
    seed: Seed = 0,
    reading: Reading,
) -> None:
    """Print a file's rows, with each missing cell of the model's columns drawn given the rest of its row."""
    output = None if str(output) == "-" else output
    check_outputs([model, file], output)
    density = load_model(model, None, None)
    if not isinstance(density, Density):
        raise DataError("`impute` needs a model of all the columns. Fit one without --given-columns.")
    with rereadable(file) as source:
        table = _opened(source, density, read, reading)
        write_table(_filled(table, density, np.random.default_rng(seed)), output)
    for text in table.notes:
        note(f"Note: {text}")


def _filled(table: TableFile, density: Density, rng: Generator) -> Iterator[RecordBatch]:
    rows = gaps = 0
    with progress("Filling", table.estimated_rows) as advance:
        for originals, values in table.rows(with_limits=False):
            try:
                filled = density.impute(values[:, 0] if density.dim == 1 else values, rng)
            except DataError as error:
                raise DataError(
                    f"{error} Rows count from 0, after the first {rows:,}." if rows else error
                ) from None
            columns = dict(zip(originals.schema.names, originals.columns, strict=True))
            for name, column, own in zip(table.names, density.columns, filled.values(), strict=True):
                # Whole numbers in one batch must not fix the type for the next.
                columns[name] = own.astype(float) if column.kind == "continuous" else own
            yield numpy_batch(columns)
            rows, gaps = rows + len(values), gaps + int(np.isnan(values).sum())
            advance(len(values))
    if not rows:
        raise DataError("There are no rows of data.")
    note(f"Note: {gaps:,} missing cells in {rows:,} rows were filled with random draws.")


def sample(
    model: Model,
    count: Annotated[int, option("N", "How many rows to draw.", "-n", "--count", min=0)],
    output: Table = None,
    columns: Columns = None,
    given: Given = None,
    seed: Annotated[int | None, option("N", "The same seed gives the same rows.", min=0)] = None,
    unrounded: Annotated[bool, Option("--unrounded", help="Don't round as the data was rounded.")] = False,
) -> None:
    """Draw independent rows that are like the data, as CSV or Parquet."""
    output = None if str(output) == "-" else output
    check_outputs([model], output)
    write_table(_drawn(load_part(model, columns, given), count, seed, unrounded), output)


def _drawn(density: Density, count: int, seed: int | None, unrounded: bool) -> Iterator[RecordBatch]:
    rng, size = np.random.default_rng(seed), 4 * LINE_BLOCK  # whole blocks give the same rows as in Python
    with progress("Drawing", count) as advance:
        for start in range(0, max(count, 1), size):
            draws = density.sample(min(size, count - start), rng).reshape(-1, density.dim)
            yield numpy_batch(
                {
                    column.name: x if unrounded and column.kind == "continuous" else column.recorded(x)
                    for column, x in zip(density.columns, draws.T, strict=True)
                }
            )
            advance(len(draws))
