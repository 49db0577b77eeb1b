"""Generates the reference in docs/commands.md from the help: `python -m tests.cli.reference`."""

from pathlib import Path

from fleetctl.app import build

PAGE = Path(__file__).parents[2] / "docs/commands.md"
MARK = "<!-- The rest is generated: python -m tests.cli.reference -->\n"


def helps(command=None, name="fleetctl", parent=None):
    """Every command's path and help, depth first."""
    command = command or build()
    settings = {"info_name": name, "parent": parent, "terminal_width": 78, **command.context_settings}
    context = command.context_class(command, **settings)
    yield context.command_path, command.get_help(context)
    for name, child in getattr(command, "commands", {}).items():
        yield from helps(child, name, context)


def page():
    sections = (f"\n### {path}\n\n```text\n{text}\n```\n" for path, text in helps())
    return PAGE.read_text().partition(MARK)[0] + MARK + "".join(sections)


if __name__ == "__main__":
    PAGE.write_text(page())
