"""Reading and writing models."""

from surefoot.io.models.formats import read_model, write_model

__all__ = ["read_model", "write_model"]
