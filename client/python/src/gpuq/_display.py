"""Text and HTML for results."""

import html
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

_MOST_ROWS = 20


def numbers(values: Any) -> str:
    if isinstance(values, np.ndarray):
        return f"{np.array2string(values, threshold=_MOST_ROWS)}, shape {values.shape}"
    return repr(values)


def bounds(errors: Any) -> str:
    if np.size(errors) == 0 or np.isnan(errors).all():
        return "none"
    return f"at most {np.nanmax(errors):.2g}" if np.ndim(errors) else f"{errors:.2g}"


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.1f} s"


def size(count: float) -> str:
    for unit in "B", "KiB", "MiB", "GiB":
        if count < 1000:
            return f"{count:.3g} {unit}"
        count /= 1024
    return f"{count:.3g} TiB"


def facts_text(title: str, facts: Mapping[str, str]) -> str:
    width = max(map(len, facts), default=0) + 4
    lines = [
        f"  {name}".ljust(width) + fact.replace("\n", "\n" + " " * width)
        for name, fact in facts.items()
    ]
    return "\n".join([title, *lines])


def facts_html(title: str, facts: Mapping[str, str]) -> str:
    rows = "".join(
        f"<tr><th>{html.escape(name)}</th>"
        f'<td style="text-align: left; white-space: pre">{html.escape(fact)}</td></tr>'
        for name, fact in facts.items()
    )
    return f"<table><caption>{html.escape(title)}</caption>{rows}</table>"


def _cells(columns: Mapping[str, Sequence[Any]]) -> list[list[str]]:
    """The header, and the rows; of many, those at both ends."""
    count = min(map(len, columns.values()), default=0)
    half = _MOST_ROWS // 2
    shown = range(count) if count <= _MOST_ROWS else [*range(half), -1, *range(count - half, count)]
    rows = [[str(column[i]) if i >= 0 else "..." for column in columns.values()] for i in shown]
    return [list(columns), *rows]


def table_text(columns: Mapping[str, Any]) -> str:
    rows = _cells(columns)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in rows)


def table_html(columns: Mapping[str, Any]) -> str:
    def row_html(row: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"

    header, *rows = _cells(columns)
    return f"<table>{row_html(header, 'th')}{''.join(row_html(row, 'td') for row in rows)}</table>"
