"""Experiments that measure how much data the hard instances take."""

from surefoot.theory.experiments.reproduce import reproduce
from surefoot.theory.experiments.results import Curve, Reproduction

__all__ = ["Curve", "Reproduction", "reproduce"]
