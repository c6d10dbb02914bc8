"""Whether fusion matters for a model, what to try, and which of the user's lines it concerns."""

from explorer.analysis.advise.advice import Advice, Survey, advise
from explorer.analysis.advise.sizes import GivenSizes, Sizes

__all__ = ["Advice", "GivenSizes", "Sizes", "Survey", "advise"]
