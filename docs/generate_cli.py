"""Write cli.md from the commands' own help: `python docs/generate_cli.py`."""

from pathlib import Path

import click

from rpca_video.cli import HELP_WIDTH, PROGRAM, commands

PAGE = Path(__file__).with_name("cli.md")


def render() -> str:
    root = click.Context(commands, info_name=PROGRAM, **commands.context_settings)
    root.terminal_width = HELP_WIDTH
    contexts = [root, *(c.context_class(c, root, name) for name, c in commands.commands.items())]
    sections = (f"## {each.command_path}\n\n```text\n{each.get_help()}\n```\n" for each in contexts)
    introduction = "Generated from `--help` by `python docs/generate_cli.py`."
    return "\n".join([f"# Command reference\n\n{introduction}\n", *sections])


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
