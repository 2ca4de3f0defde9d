"""What the demo prints, and the check behind each thing that it claims."""
import textwrap
from typing import Any

import psycopg

Row = tuple[Any, ...]


def heading(text: str) -> None:
    print(f"\n== {text}\n", flush=True)


def show(text: str) -> None:
    print(textwrap.indent(text, "    "), flush=True)


def claim(holds: bool, text: str) -> None:
    if not holds:
        raise AssertionError(f"this did not hold: {text}")
    print(f"\n{text}", flush=True)


def execute(database: psycopg.Connection[Row], statement: str) -> list[Row]:
    """Show a statement exactly as it is run, and return its rows."""
    statement = textwrap.dedent(statement).strip()
    show(f"{statement};")
    cursor = database.execute(statement)
    return cursor.fetchall() if cursor.description else []


def query(database: psycopg.Connection[Row], statement: str) -> list[Row]:
    """Like `execute`, and show the rows too."""
    show(f"\n{statement};")
    cursor = database.execute(statement)
    rows = cursor.fetchall()
    table = [[column.name for column in cursor.description or []], *([*map(str, row)] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table)]
    for line in table if rows else [["(no rows)"]]:
        show("  " + " | ".join(map(str.ljust, line, widths)).rstrip())
    return rows
