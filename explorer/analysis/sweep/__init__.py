"""The exact result for every size limit."""

from explorer.analysis.sweep.counts import Counts, Plateau
from explorer.analysis.sweep.recommendation import Recommendation
from explorer.analysis.sweep.result import Sweep
from explorer.analysis.sweep.sweeping import sweep
from explorer.readers.stored.measurements import Measurement, read_measurements

__all__ = ["Counts", "Measurement", "Plateau", "Recommendation", "Sweep", "read_measurements", "sweep"]
