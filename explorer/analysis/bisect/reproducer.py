"""Tries suspect kernels alone, in a script that needs only MindSpore, and keeps those that show the fault."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from explorer.analysis.bisect.cases import CaseWriter, dtype_of_part
from explorer.analysis.search.paste import flags_to_paste
from explorer.fusion.kernel import Kernel
from explorer.fusion.settings import Settings
from explorer.graph import Graph
from explorer.live.installation import INSIDE
from explorer.live.job import Job
from explorer.live.process import STDOUT, OnTick
from explorer.live.running import run_job
from explorer.live.values import PRECISIONS, coarsest_dtype

_SETTINGS_LINE = re.compile(r"^DEVICE, FLAGS, .*\n", re.MULTILINE)
_MAIN = 'if __name__ == "__main__":'


@dataclass(frozen=True)
class Alone:
    """What a kernel's ops did on random inputs, outside the job. The figures are relative errors."""

    tolerance: float
    difference: float | None = None
    """Between fusion on and off. None if the script crashed or hung with fusion on."""
    wide_dtype: str | None = None
    """The dtype of the run in higher precision, if there was one."""
    error_on: float = 0
    error_off: float = 0

    @property
    def differs(self) -> bool:
        return self.difference is None or self.difference > self.tolerance

    @property
    def is_rounding(self) -> bool:
        """The results differ only because the fused kernel is the more accurate."""
        return self.wide_dtype is not None and self.error_on <= min(self.tolerance, self.error_off)


@dataclass(frozen=True)
class Reproducer:
    parts: Mapping[Kernel, Graph]
    """For each kernel, the ops from which MindSpore should form it again."""
    settings: Settings
    steps: int

    @property
    def _tolerance(self) -> float:
        return PRECISIONS[coarsest_dtype(map(dtype_of_part, self.parts.values()))].output_tolerance

    def script(self, kernels: Sequence[Kernel]) -> str:
        names = [f"Case{number}" for number in range(1, len(kernels) + 1)]
        cases = [CaseWriter(name, self.parts[each]).source for name, each in zip(names, kernels, strict=True)]
        values = {
            "DEVICE": self.settings.target.device,
            "FLAGS": flags_to_paste(self.settings),
            "TOLERANCE": self._tolerance,
            "STEPS": self.steps,
        }
        template = (INSIDE / "reproducer.py").read_text("utf-8").replace("  # noqa: F401", "")
        head, rest = _SETTINGS_LINE.split(template)
        middle, main = rest.split(_MAIN)
        constants = "".join(f"{name} = {value!r}\n" for name, value in values.items())
        listed = "\n\n\n".join([*cases, f"CASES = [{', '.join(names)}]"])
        return f"{head}{constants}{middle}{listed}\n\n{_MAIN}{main}"

    def try_each(self, python: str, folder: Path, timeout: float, on_tick: OnTick) -> dict[Kernel, Alone]:
        """Runs all the kernels in one process. A kernel that could not be tried is left out."""
        kernels, found = list(self.parts), dict[Kernel, Alone]()
        (file := folder / "reproducer.py").write_text(self.script(kernels), "utf-8")

        def read(stream: str, line: str) -> None:
            if stream != STDOUT or not line.startswith('{"case": "Case'):
                return
            facts = json.loads(line)
            kernel = kernels[int(facts["case"].removeprefix("Case")) - 1]
            if facts["stage"] == "running with fusion on" or "difference" in facts:
                found[kernel] = Alone(self._tolerance, facts.get("difference"))
            elif "on" in facts:
                wide = facts["stage"].split()[-1]
                found[kernel] = replace(
                    found[kernel], wide_dtype=wide, error_on=facts["on"], error_off=facts["off"]
                )

        job = Job(file.name, (python, str(file)), python, is_users=False)
        cache = {"MS_COMPILER_CACHE_PATH": str(folder / "kernels"), "MS_COMPILER_CACHE_ENABLE": "0"}
        run_job(job, folder, on_line=read, on_tick=on_tick, variables=cache, timeout=timeout)
        return found
