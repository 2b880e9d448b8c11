"""The hard instances and bounds of Xiao et al. (2021) and of Jin and Sidford (2021)."""

from surefoot.theory.jin_sidford import three_level

__all__ = ["three_level"]
