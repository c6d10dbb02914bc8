"""What MindSpore adds to its kernels' own times on this machine, measured once."""

from __future__ import annotations

import json
import math
import tempfile
from contextlib import suppress
from dataclasses import asdict, astuple, dataclass
from pathlib import Path

from explorer.graph import ExplorerError
from explorer.graph.progress import Progress
from explorer.live.installation import Installation
from explorer.live.job import Job
from explorer.live.kernel_cache import KernelCache, is_time
from explorer.live.running import run_job

_KEY = "overheads"
_SMALL, _LARGE = 1024, 16384
"""In elements, as `inside/time_launches.py` has them."""
_TENSORS = 3
"""That each of its launches reads or writes."""


@dataclass(frozen=True)
class Overheads:
    start_seconds: float
    """To start a compile and AKG's server."""
    op_seconds: float
    """What the passes spend on one op."""
    step_seconds: float
    """To call a graph."""
    small_launch_seconds: float
    large_launch_seconds: float

    def launch_seconds(self, elements: int, tensors: int) -> float:
        """A small launch's time goes to finding memory for its tensors. A large one also wakes threads."""
        share = min(math.log(max(elements, _SMALL) / _SMALL, _LARGE / _SMALL), 1)
        threads = share * (self.large_launch_seconds - self.small_launch_seconds)
        return self.small_launch_seconds * tensors / _TENSORS + threads

    @classmethod
    def of(cls, mindspore: Installation, progress: Progress) -> Overheads:
        cache = KernelCache(mindspore.version)
        with suppress(TypeError):
            if all(map(is_time, astuple(known := cls(**cache.read(_KEY))))):
                return known
        measured = cls._measured(mindspore, progress)
        cache.write(_KEY, asdict(measured))
        return measured

    @classmethod
    def _measured(cls, mindspore: Installation, progress: Progress) -> Overheads:
        found: list[Overheads] = []

        def read(stream: str, line: str) -> bool:
            if line.startswith("overheads "):
                found.append(cls(**json.loads(line.removeprefix("overheads "))))
            return bool(found)

        with tempfile.TemporaryDirectory(prefix="fusion-launches-") as scratch:
            ending = run_job(
                Job.of_our_program("time_launches.py", python=mindspore.python),
                Path(scratch),
                on_line=read,
                on_tick=lambda _: progress("Timing a launch on this machine, once", None),
                flags="--opt_level=2 --composite_op_limit_size=1",
                variables={"MS_COMPILER_CACHE_PATH": scratch, "MS_COMPILER_CACHE_ENABLE": "0"},
                device="CPU",
            )
        if not found:
            raise ExplorerError(f"The cost of a launch could not be measured. {ending.failure}")
        return found[0]
