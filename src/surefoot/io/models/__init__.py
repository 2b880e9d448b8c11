"""Reading and writing models."""

from surefoot.io.models.formats import is_model, read_model, write_model

__all__ = ["is_model", "read_model", "write_model"]
