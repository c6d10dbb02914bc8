"""Builds and times CPU kernels with MindSpore's AKG, from our JSON alone."""

from __future__ import annotations

import json
import math
import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.graph import ExplorerError, GraphBuilder
from explorer.live.back_end import KERNEL_TIMEOUT, BackEnd, Request
from explorer.live.installation import INSIDE
from explorer.live.kernel_cache import Built
from explorer.live.process import STDERR, run_process
from explorer.live.sandbox import Launch

MEMORY_CAP = 8 * 2**30
_MOST_PROCESSES = 4
"""Each may grow to the memory cap."""


class Akg(BackEnd):
    """The back end for CPU. Its time limit is in CPU seconds."""

    def compile(
        self, requests: Sequence[Request], timeout: float, on_built: Callable[[Request, Built], bool]
    ) -> None:
        is_working = False

        def check(request: Request, built: Built) -> bool:
            nonlocal is_working
            if built.failure and not is_working:  # a fault of the installation must not be blamed on a kernel
                self._run([_trivial_kernel()], KERNEL_TIMEOUT, self._require_built)
            is_working |= not built.overran
            return on_built(request, built)

        self._run(requests, timeout, check)

    def _run(
        self, requests: Sequence[Request], timeout: float, on_built: Callable[[Request, Built], bool]
    ) -> None:
        kernels = [request.describe() for request in requests]
        done, last_line = 0, "it ended without a word"

        def read(stream: str, line: str) -> bool:
            nonlocal done, last_line
            if stream == STDERR or not line.startswith("built "):
                last_line = line.strip()[:300] or last_line
                return False
            done += 1
            _, number, facts = line.split(" ", 2)
            built = Built(**json.loads(facts), was_checked=self.checks_values)
            if (values := Path(scratch, number, "values.npz")).exists():
                from explorer.live.kernel_values import value_error  # NumPy is slow to import

                built = replace(built, value_error=value_error(kernels[int(number)], values))
                values.unlink()
            return on_built(requests[int(number)], built)

        job = {
            "akg": str(self.mindspore.folder / "_akg"),
            "kernels": kernels,
            "saves_values": self.checks_values,
            "processes": min(cores(), _MOST_PROCESSES),
            "seconds": min(timeout, 1e6),
            "bytes": MEMORY_CAP,
        }
        with tempfile.TemporaryDirectory(prefix="fusion-build-") as scratch:
            (file := Path(scratch, "job.json")).write_text(json.dumps(job))
            command = [self.mindspore.python, str(INSIDE / "build_kernels.py"), str(file)]
            ended = run_process(
                Launch(command, os.environ | self._variables(), file.parent, writable=[file.parent]),
                read,
                timeout=math.inf,
                on_tick=lambda _: self.report(done, len(requests)),
                orphaned=(file.parent,),
            )
        if ended.status:
            raise self._broken(last_line)

    def _variables(self) -> dict[str, str]:
        libraries = self.mindspore.folder / "lib"
        searched = filter(None, [libraries / "plugin" / "cpu", libraries, os.environ.get("LD_LIBRARY_PATH")])
        one_thread = dict.fromkeys(("TVM_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        return {"LD_LIBRARY_PATH": os.pathsep.join(map(str, searched)), "TVM_BIND_THREADS": "0", **one_thread}

    def _require_built(self, request: Request, built: Built) -> bool:
        if built.fault:
            raise self._broken(built.fault)
        return False

    def _broken(self, cause: str) -> ExplorerError:
        return ExplorerError(
            f"AKG, the kernel compiler of MindSpore {self.mindspore.version}, does not work with "
            f"{self.mindspore.python}: {cause}\n"
            "It needs Linux, g++, and in that environment: pip install decorator"
        )


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _trivial_kernel() -> Request:
    g = GraphBuilder("trivial")
    fusion = fuse(g.build(g.op("Neg", g.op("Exp", g.input("x", (8,))))), Settings.of())
    return Request.of(fusion.kernels[0], fusion)
