"""The stages before the splitter: from a model to the graph that the splitter is given, and why."""

from explorer.fusion.front.admission import Admission, admissions
from explorer.fusion.front.explain import ops_between, why_apart, why_unfused
from explorer.fusion.front.stages import Prepared, front_key, prepare

__all__ = [
    "Admission",
    "Prepared",
    "admissions",
    "front_key",
    "ops_between",
    "prepare",
    "why_apart",
    "why_unfused",
]
