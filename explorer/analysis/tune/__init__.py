"""`tune`: finds the flags that make a job's step faster, and confirms them with the clock."""

from explorer.analysis.tune.result import Tuning, open_tuning
from explorer.analysis.tune.tuner import DEFAULT_BUDGET, tune

__all__ = ["DEFAULT_BUDGET", "Tuning", "open_tuning", "tune"]
