"""Printing for a terminal, a pipe or a JSON reader, such that others' text stays text."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TextIO

import msgspec
import typer

# C1 controls, line separators and the marks that reorder text: JSON lets these through unescaped.
_WIDE_CONTROLS = "\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069"
_CONTROLS = f"[\x00-\x08\x0b-\x1f{_WIDE_CONTROLS}]"
_LABEL_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}

# Text, or text and its colour.
Cell = str | tuple[str, str | None]


def is_terminal() -> bool:
    return sys.stdout.isatty()


def can_prompt() -> bool:
    return os.isatty(0) and is_terminal()


def harmless(text: str) -> str:
    """Spell out what a terminal would act on. Newlines and tabs stay."""
    return re.sub(_CONTROLS, lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return text if text.isprintable() else harmless(text).replace("\n", r"\n").replace("\t", r"\t")


def paint(text: str, colour: str | None, stream: TextIO | None = None) -> str:
    """`colour` is a colour's name, "bold" or "dim"."""
    if not (text and colour and (stream or sys.stdout).isatty()):
        return text
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return text
    if colour == "bold":
        return typer.style(text, bold=True)
    return typer.style(text, dim=True) if colour == "dim" else typer.style(text, fg=colour)


def stream(text: str | bytes, descriptor: int = 1) -> None:
    """Write at once. If the reader has gone, BrokenPipeError ends the command, as a success."""
    with open(descriptor, "wb", closefd=False) as file:
        file.write(text if isinstance(text, bytes) else text.encode(errors="backslashreplace"))


def write(text: str | bytes, descriptor: int = 1) -> None:
    """Write at once. If the reader has gone, the command still finishes its work."""
    with suppress(BrokenPipeError):
        stream(text, descriptor)


def write_text(text: str) -> None:
    """Write whole lines of someone else's text."""
    write(harmless(text).removesuffix("\n") + "\n")


def quoted(text: str, margin: str = "  ") -> str:
    """Someone else's lines, set in so that none can pass for ours."""
    return "\n".join(margin + line if line else "" for line in harmless(text).rstrip().split("\n"))


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def say(text: str, label: str | None = None) -> None:
    """Tell the operator something on stderr."""
    prefix = paint(f"{label}: ", _LABEL_COLOURS[label], sys.stderr) if label else ""
    write(f"{prefix}{harmless(text)}\n", 2)


def json_text(data: bytes) -> str:
    text = data.decode()
    return text if text.isascii() else re.sub(f"[{_WIDE_CONTROLS}]", lambda m: f"\\u{ord(m[0]):04x}", text)


def write_json(value: object) -> None:
    data = msgspec.json.encode(value)
    write(json_text(msgspec.json.format(data) if is_terminal() else data) + "\n")


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def shorten(text: str, room: int) -> str:
    if width(text) <= room:
        return text
    from rich.cells import set_cell_size

    return set_cell_size(text, max(room - 1, 0)) + "…"


def _split(cell: Cell) -> tuple[str, str | None]:
    text, colour = (cell, None) if isinstance(cell, str) else cell
    return one_line(text), colour


def column_widths(rows: Iterable[Sequence[Cell]]) -> list[int]:
    return [max(width(_split(cell)[0]) for cell in column) for column in zip(*rows, strict=True)]


def table(rows: Sequence[Sequence[Cell]], header: Sequence[str] = ()) -> list[str]:
    """Aligned columns under the header on a terminal; in a pipe, tab-separated fields and no header."""
    if not is_terminal() or not rows:
        return ["\t".join(_split(cell)[0] for cell in row) for row in rows]
    if header:
        rows = [[(name, "bold") for name in header], *rows]
    widths = column_widths(rows)
    return [
        "  ".join(
            paint(text, colour) + " " * (room - width(text))
            for (text, colour), room in zip(map(_split, row), widths, strict=True)
        ).rstrip()
        for row in rows
    ]


def write_lines(lines: Iterable[str]) -> None:
    write("".join(f"{line}\n" for line in lines))
