"""Puts Ascend kernels through DVM's code generation, which runs on the host, with no device and no script."""

from __future__ import annotations

import json
import math
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from explorer.graph import ExplorerError
from explorer.live.back_end import BackEnd, Request
from explorer.live.job import Job
from explorer.live.kernel_cache import Built
from explorer.live.running import run_job
from explorer.live.stand_ins import stand_in_environment


class Dvm(BackEnd):
    """Kernels share a process, since MindSpore takes seconds to start. After a crash another takes over."""

    def compile(
        self, requests: Sequence[Request], timeout: float, on_built: Callable[[Request, Built], bool]
    ) -> None:
        self.progress("Preparing stand-ins for Ascend", None)
        variables = stand_in_environment("ascend", self.mindspore)
        done = 0
        while done < len(requests):
            done = self._run(requests, done, variables, timeout, on_built)

    def _run(
        self,
        requests: Sequence[Request],
        done: int,
        variables: dict[str, str],
        timeout: float,
        on_built: Callable[[Request, Built], bool],
    ) -> int:
        """Generates the kernels from index `done` on, and returns how many of all are now finished."""
        now, began = 0.0, math.inf

        def finish(built: Built | None) -> bool:
            nonlocal done, began
            done, began = len(requests) if built and on_built(requests[done], built) else done + 1, math.inf
            return done == len(requests)

        def read(stream: str, line: str) -> bool:
            nonlocal began
            began = now if line == "begins" else began
            if not line.startswith("generated "):
                return False
            facts = json.loads(line.removeprefix("generated "))
            return finish(facts and Built(**facts))

        def tick(seconds: float) -> bool:
            nonlocal now
            now = seconds
            self.report(done, len(requests))
            return now - began > timeout

        with tempfile.TemporaryDirectory(prefix="fusion-build-") as scratch:
            (job := Path(scratch, "job.json")).write_text(
                json.dumps([each.describe() for each in requests[done:]])
            )
            ending = run_job(
                Job.of_our_program("generate_kernels.py", str(job), python=self.mindspore.python),
                Path(scratch),
                on_line=read,
                on_tick=tick,
                variables=variables,
                timeout=math.inf,
                device="Ascend",
                stand_ins=True,
            )
            is_past_fusion = any(Path(scratch).rglob("*convert_call_to_prim*.ir"))
        if done < len(requests) and began == math.inf:
            raise ExplorerError(f"DVM's dry run does not work with {self.mindspore.python}. {ending.failure}")
        if done < len(requests):
            crash = Built(failure="DVM crashed") if ending.failure else Built(overran=timeout)
            finish(crash if is_past_fusion else None)
        return done
