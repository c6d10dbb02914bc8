"""Whether fusion matters for a model, what to try, and which of the user's lines it concerns."""

from explorer.analysis.advise.advice import Advice, advise
from explorer.analysis.advise.sizes import GivenSizes, Sizes
from explorer.analysis.advise.survey import Survey

__all__ = ["Advice", "GivenSizes", "Sizes", "Survey", "advise"]
