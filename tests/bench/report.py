"""Prints figures as Markdown tables."""

from statistics import median


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}"


def spread(values):
    """The median, and the lowest and highest."""
    if len(values) < 2:
        return "".join(map(number, values))
    return f"{number(median(values))} ({number(min(values))}–{number(max(values))})"


def table(rows):
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)


def figures(variants):
    """`variants` has a list of rounds for each column, and a round has a value for each figure."""
    names = dict.fromkeys(name for rounds in variants.values() for each in rounds for name in each)
    rows = [
        [name, *(spread([each[name] for each in rounds if name in each]) for rounds in variants.values())]
        for name in names
    ]
    return table([["", *variants], *rows])
