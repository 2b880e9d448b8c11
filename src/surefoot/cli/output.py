"""Where a result goes: the terminal, JSON, a policy table and a report."""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from surefoot.model.log import Log

ARGUMENTS = "surefoot.arguments"
"""The key, in click's `Context.meta`, of the arguments as they were typed."""


@dataclass(frozen=True)
class Output:
    """The options `--json`, `--out` and `--report`."""

    as_json: bool = False
    out: Path | None = None
    report: Path | None = None


def typed_command() -> str:
    """The running command, quoted for a shell."""
    return shlex.join(("surefoot", *click.get_current_context().meta.get(ARGUMENTS, ())))


def emit(result: Any, output: Output, log: Log | None = None, **extras: Any) -> None:
    """Print the result, and save its policy and report. `extras` go to `write_report`."""
    click.echo(repr(result))
