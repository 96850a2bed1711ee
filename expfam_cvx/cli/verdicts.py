"""The exit status of the commands that judge, such as compare and verify."""

import typer

NEGATIVE_VERDICT = 3
"""A script can tell it from 1, an error, and from 2, a misuse of the options."""


def exit_unless(is_positive: bool) -> None:
    if not is_positive:
        raise typer.Exit(NEGATIVE_VERDICT)
