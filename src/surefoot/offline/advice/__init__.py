"""What to log next."""

from surefoot.offline.advice.advise import advise
from surefoot.offline.advice.results import Advice, Priority, Projection

__all__ = ["Advice", "Priority", "Projection", "advise"]
