"""Choosing a model's format from its source."""

from typing import Any

from surefoot.io.models import table
from surefoot.io.tables.options import Spelling
from surefoot.model.files import PathLike
from surefoot.model.gym import is_environment, read_environment
from surefoot.model.mdp import MDP


def read_model(source: Any, *, encoding: str | None = None) -> MDP:
    """Read a model from a path, a data frame or a Gymnasium environment."""
    if is_environment(source):
        return read_environment(source)
    return table.read(source, Spelling(encoding))


def write_model(mdp: MDP, path: PathLike) -> None:
    """Save a model."""
    table.write(mdp, path)
