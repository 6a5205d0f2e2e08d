"""A result as tables in the terminal."""

import sys

from reweigh.report import wording
from reweigh.results import Result


def print_result(result: Result) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    def text(words: str, style: str = "") -> Text:
        """Labels from the log are neither markup nor control codes."""
        return Text("".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in words), style)

    console = Console(width=None if sys.stdout.isatty() else 110)
    console.print(*map(text, wording.reading_lines(result)), "", sep="\n")
    tables = (
        wording.estimate_rows,
        wording.overlap_rows,
        wording.group_rows,
        wording.distribution_rows,
        wording.diagnostic_rows,
    )
    for header, *rows in (rows for make in tables if len(rows := make(result)) > 1):
        columns = (
            Column(text(name), justify="right" if index else "left", overflow="fold")
            for index, name in enumerate(header)
        )
        table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for row in rows:
            table.add_row(*map(text, row))
        console.print(table, "")
    for line in (
        *wording.overlap_lines(result),
        *wording.needed_lines(result),
        *wording.robustness_lines(result),
        *wording.method_lines(result),
    ):
        console.print(text(line))
    for line in result.warnings:
        console.print(text(f"Warning: {line}", "yellow"))
    console.print(text(f"Assumed: {' '.join(result.assumptions)}", "dim"))
