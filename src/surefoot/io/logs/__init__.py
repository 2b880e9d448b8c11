"""Reading a decision log: its rows, their order, and the transitions that they make."""

from surefoot.io.logs.counting import count_log
from surefoot.io.logs.read import read_log

__all__ = ["count_log", "read_log"]
