"""Rewrite the description in an older model file as today's format has it."""

from typing import Any

# Format 1 wrote the names of classes and fields. The fields' names have become the keys.
TAGS = {
    "Additive": "additive",
    "Box": "box",
    "Cells": "cells",
    "Chain": "chain",
    "Column": "continuous",
    "ColumnSummary": "column-summary",
    "Curve": "curve",
    "Density": "density",
    "Head": "head",
    "Inputs": "inputs",
    "LabelNetwork": "label-network",
    "Link": "link",
    "Network": "network",
    "Powers": "powers",
    "Reordered": "reordered",
    "Report": "report",
    "Section": "section",
    "SlicedForm": "sliced-form",
    "Stack": "blend",
    "StudentMixture": "student-mixture",
    "Tail": "tail",
    "Tilted": "tilted",
    "Triangular": "triangular",
    "Warped": "warped",
    "Wrapped": "wrapped",
}


def upgraded(content: Any, version: int) -> Any:
    for step in (_from_format_1, _from_format_2)[version - 1 :]:
        content = step(content)
    return content


def _from_format_2(node: Any) -> Any:
    """It kept the cells of one column alone."""
    values = node["values"]
    if node["tag"] in ("density", "triangular") and (cells := values.pop("cells", None)):
        report = values["report"]["values"]
        censored = report["columns"][0]["values"]["censored"] > 0
        own = {
            "cells": cells,
            "curve": values["law"],
            "parameters": report["parameters"],
            "censored": censored,
        }
        values["evidence"] = [{"tag": "evidence", "values": own}]
    return node


def _from_format_1(node: Any) -> Any:
    """Keys that format 1 lacks take their defaults."""
    if isinstance(node, list):
        return [_from_format_1(item) for item in node]
    if not isinstance(node, dict) or "kind" not in node:
        return node
    tag, values = TAGS[node["kind"]], {key: _from_format_1(item) for key, item in node["fields"].items()}
    if tag in ("density", "triangular"):
        columns = values["columns"]
        # Its laws of several columns vary across the cell of a point mass, which today's never do.
        if len(columns) > 1 and any(column["values"]["atoms"] for column in columns):
            values["law"] = {"tag": "cell-averaged", "values": {"inner": values["law"], "columns": columns}}
    return {"tag": tag, "values": values}
