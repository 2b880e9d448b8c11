"""The options that say how to read a model."""

from __future__ import annotations

from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from surefoot.cli.log_options import spelling_options
from surefoot.cli.objects import load_object, names_object
from surefoot.cli.options import Command

if TYPE_CHECKING:
    from surefoot.model.mdp import MDP

READING = ("reward", "cost", "terminal", "encoding", "decimal", "sheet")
"""The options that go to `read_model`."""

tolerance_option = click.option(
    "--tol", type=float, metavar="ERROR", help="The most numerical error to accept on a model."
)


@dataclass(frozen=True)
class ModelSource:
    """Where a model is, and how to read it."""

    reference: str
    arguments: dict[str, Any]

    def read(self) -> MDP:
        """The model."""
        return load_model(self.reference, **self.arguments)


def load_model(reference: str, **arguments: Any) -> MDP:
    """The model at a path or in file.py:name. Arguments that are not None go to `read_model`."""
    from surefoot.io.models import read_model
    from surefoot.model.mdp import MDP

    if names_object(reference):
        return load_object(reference, MDP)
    return read_model(reference, **{k: v for k, v in arguments.items() if v is not None})


def model_options(function: Command) -> Command:
    """Add the MODEL argument and the options for reading it; pass the command `model_source`."""

    @click.argument("model")
    @click.option("--reward", metavar="NAME", help="The column or structure to maximise.")
    @click.option("--cost", metavar="NAME", help="The column or structure to minimise.")
    @click.option("--terminal", metavar="NAME", help="The column or label that ends an episode.")
    @spelling_options
    @wraps(function)
    def with_source(*, model: str, **others: Any) -> Any:
        arguments = {name: others.pop(name) for name in READING}
        return function(model_source=ModelSource(model, arguments), **others)

    return with_source
