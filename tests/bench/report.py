"""The benchmark's results as a Markdown table and as a chart."""

import math
from xml.sax.saxutils import escape

HEADINGS = ["Row", "Work", "gpuq", "Peer", "Peer's figure", "Ratio", "Target", "Met"]
WIDTHS = [8, 38, 16, 18, 14, 8, 16, 3]


def rounded(number):
    return f"{float(f'{number:.3g}'):,g}"


def figure(value, unit):
    if unit != "s":
        return f"{rounded(value)} {unit}"
    scale, name = (1, "s") if value >= 1 else (1e3, "ms") if value >= 1e-3 else (1e6, "µs")
    return f"{rounded(value * scale)} {name}"


def table_row(cells):
    return "| " + " | ".join(cell.ljust(width) for cell, width in zip(cells, WIDTHS)) + " |"


def table_head():
    return table_row(HEADINGS) + "\n" + table_row("-" * width for width in WIDTHS)


def table_line(line):
    absent = "skipped" if line.peer_name else ""
    return table_row([
        line.row, line.work, figure(line.ours, line.unit), line.peer_name,
        absent if line.peer is None else figure(line.peer, line.unit),
        "" if line.peer is None else f"{rounded(line.ratio)}x",
        "" if line.target is None else figure(line.target, line.unit),
        "" if line.target is None else "yes" if line.is_met else "NO",
    ])


def chart(lines):
    """An SVG with a bar for each numbered row: gpuq's speed over its fastest peer's."""
    by_row = {}
    for line in lines:
        if line.row.isdigit() and line.ratio:
            shown = by_row.setdefault(line.row, line)
            if "geometric" in line.work or (line.work == shown.work and line.ratio < shown.ratio):
                by_row[line.row] = line
    even, decade, pitch = 500, 70, 22
    height = pitch * (len(by_row) + 2)
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="920" height="{height}" '
             'font-family="sans-serif" font-size="12">',
             '<rect width="100%" height="100%" fill="white"/>']
    for power in range(-1, 6):
        x = even + power * decade
        parts.append(f'<path d="M{x} 8V{height - 26}" stroke="{"#ddd" if power else "#333"}"/>'
                     f'<text x="{x}" y="{height - 10}" text-anchor="middle">{10**power:,g}x</text>')
    for place, line in enumerate(by_row.values()):
        y, length = 12 + pitch * place, decade * math.log10(line.ratio)
        label = escape(f"{line.work}, beside {line.peer_name}")
        parts.append(
            f'<text x="{even - decade - 8}" y="{y + 12}" text-anchor="end">{label}</text>'
            f'<rect x="{even + min(length, 0):.1f}" y="{y}" width="{abs(length):.1f}" height="16" '
            f'fill="{"#2b7bba" if length > 0 else "#d9822b"}"/>'
            f'<text x="{even + max(length, 0) + 4:.1f}" y="{y + 12}">{rounded(line.ratio)}x</text>')
    return "\n".join([*parts, "</svg>\n"])
