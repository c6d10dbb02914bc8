"""The TBE backend's scopes, requests and build, as a user sees them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from copy import deepcopy
from fnmatch import fnmatchcase
from os import PathLike
from typing import TYPE_CHECKING, Any

from explorer.api.device import Result, frame, told
from explorer.graph import ExplorerError, Model
from explorer.graph.naming import op_named
from explorer.kernels import tbe
from explorer.kernels.tbe.op_json import RequestKind
from explorer.kernels.unfused import unfused_notes
from explorer.readers.kernel_json.kernel_meta import KernelMeta, read_kernel_meta
from explorer.widgets.views.build import cache_headline

if TYPE_CHECKING:
    import pandas as pd

Subject = int | str | Sequence[str]
"""A scope's number, an op's name, or the names of ops to take as one scope."""


class Tbe(Result):
    """The TBE backend's view of a graph. `table` has a row for each fusion scope that the passes leave."""

    def __init__(self, fusion: tbe.BufferFusion, model: Model) -> None:
        self._fusion, self._view = fusion, fusion.view
        self._numbers = {op.name: number for number, op in enumerate(fusion.view.graph.ops)}
        columns = "scope, pass, ops, kernel, input_bytes, output_bytes, code, reason"
        notes = [*fusion.why_no_match, *unfused_notes(model), *fusion.view.notes]
        super().__init__(str(fusion), notes, columns, map(self._row, fusion.scopes))

    @property
    def scopes(self) -> dict[int, list[str]]:
        """The names of each scope's ops. Numbers are missing where a scope was emptied or dropped."""
        ops = self._view.graph.ops
        return {scope: [ops[n].name for n in members] for scope, members in self._fusion.scopes.items()}

    @property
    def steps(self) -> pd.DataFrame:
        """A table, in words, of each scope that a pass formed and each that the circle check dissolved."""
        rows = (
            (n, step.pass_name, step.code, step.scope, str(step)) for n, step in enumerate(self.decisions, 1)
        )
        return frame("step, pass, kind, scope, text", rows)

    @property
    def decisions(self) -> tuple[tbe.Match | tbe.Drop, ...]:
        """The steps as values: a match has `reassignments`, and a drop has its `circle`."""
        return self._fusion.steps

    def kernel(self, subject: Subject, kind: RequestKind = "build") -> tbe.TbeKernel:
        """The request for a scope (its number), an op (its name) or any ops (a list of names).

        It has `name`, `request`, `input_bytes` and `output_bytes`. One that MindSpore refuses raises the
        reason. For one op, `kind` may also be prebuild, select-format or check-supported.
        """
        made = self._request(subject, kind)
        if isinstance(made, tbe.Refusal):
            raise ExplorerError(f"No request can be written, because {made}.")
        return made

    def json(self, subject: Subject, kind: RequestKind = "build") -> dict[str, Any]:
        """The JSON of `kernel(subject, kind)`."""
        return deepcopy(dict(self.kernel(subject, kind).request))

    def differences(self, first: Subject, second: Subject) -> pd.DataFrame:
        """Returns the fields that give two kernels different names. It is empty if they share one."""
        found = tbe.name_differences(self.kernel(first).request, self.kernel(second).request)
        return frame("field, first, second", (each.row for each in found))

    def build(
        self,
        compiler: tbe.Compiler | None = None,
        *,
        fail: int | str | Iterable[int | str] = (),
        tune_mode: str = "NO_TUNE",
        tune_dump: bool | None = None,
        device_id: int = 0,
        kernel_meta: str | PathLike[str] | None = None,
    ) -> Build:
        """Put the scopes through the build queue.

        `compiler(kernel)` runs on a pool of threads, and fails by raising or returning False. Without one the
        build is simulated, and `fail` lists the scopes' numbers or kernels' names (* is a wildcard) to fail.
        `tune_dump` stands for ENABLE_TUNE_DUMP, which by default is read from the environment.
        `kernel_meta` is a real folder to start the cache from. It is only read.
        """
        fusion = self._fusion.on_device(tune_mode, device_id)
        chosen = list(fail) if isinstance(fail, Iterable) and not isinstance(fail, str) else [fail]
        if compiler is not None and (chosen or not callable(compiler)):
            raise ExplorerError("Give either `compiler`, a function of one kernel, or `fail`.")
        kernels = (fusion.kernel(self._scope(each)) for each in chosen if not isinstance(each, str))
        names = [each.name for each in kernels if isinstance(each, tbe.TbeKernel)]
        folder = None if kernel_meta is None else read_kernel_meta(kernel_meta)
        process = tbe.BuildProcess(
            compiler or tbe.SimulatedCompiler([*names, *(each for each in chosen if isinstance(each, str))]),
            cache=folder.cached_names if folder else (),
            tune_dump=None if tune_dump is None else str(tune_dump),
        )
        return Build(fusion, process, folder)

    def _row(self, scope: int) -> tuple[object, ...]:
        made = self._fusion.kernel(scope)
        start = scope, self._fusion.pass_of(scope), self._view.names(self._fusion.scopes[scope])
        if isinstance(made, tbe.Refusal):
            return *start, None, None, None, *told(made)
        return *start, made.name, sum(made.input_bytes), sum(made.output_bytes), None, None

    def _request(self, subject: Subject, kind: RequestKind) -> tbe.TbeKernel | tbe.Refusal:
        if isinstance(subject, str):
            return tbe.op_kernel(self._view, self._number(subject), kind)
        if kind != "build":
            raise ExplorerError(f"A scope has only a build request. For {kind!r}, name one op.")
        if isinstance(subject, Iterable):
            numbers = map(self._number, subject)
            return tbe.fusion_kernel(self._view, numbers, use_counted=self._fusion.use_counted)
        return self._fusion.kernel(self._scope(subject))

    def _number(self, name: str) -> int:
        is_full_name = isinstance(name, str) and name in self._numbers
        return self._numbers[name if is_full_name else op_named(self._view.graph.ops, name).name]

    def _scope(self, number: int) -> int:
        if number not in self._fusion.scopes:
            raise ExplorerError(f"There is no scope {number!r}; .scopes has those that the passes left.")
        return int(number)


class Build(Result):
    """One build. `table` has a row for each scope: refused, cache-hit, duplicate, compiled or failed."""

    def __init__(
        self, fusion: tbe.BufferFusion, process: tbe.BuildProcess, folder: KernelMeta | None
    ) -> None:
        self._fusion, self._process, self._folder = fusion, process, folder
        self._record = record = process.build(fusion)
        notes = [*record.faults, *([cache_headline(folder)] if folder else []), *self._idle_patterns()]
        rows = []
        for each in record.scopes:
            fate = each.outcome.code, each.is_fused, each.kernel and each.kernel.name
            why = str(each.unused_because or each.outcome)
            rows.append((each.scope, fusion.view.names(each.members), *fate, why))
        super().__init__(str(record), notes, "scope, ops, outcome, fused, kernel, reason", rows)

    @property
    def decisions(self) -> tuple[tbe.ScopeBuild, ...]:
        """For each scope: its `outcome`, `kernel` and `op_builds`. `str()` gives a sentence."""
        return self._record.scopes

    @property
    def single_ops(self) -> pd.DataFrame:
        """The ops that were built one by one, because their scope was not fused."""
        names = self._fusion.view.names
        rows = (
            (scope.scope, names([op.op]), op.outcome.code, op.kernel and op.kernel.name, str(op.outcome))
            for scope in self.decisions
            for op in scope.op_builds
        )
        return frame("scope, op, outcome, kernel, reason", rows)

    @property
    def kernel_meta(self) -> pd.DataFrame:
        """The requests in the folder that was given. `state` is loads, no-result, no-binary or damaged."""
        entries = self._folder.entries if self._folder else ()
        rows = ((e.kernel.name, e.kernel.is_fusion, ", ".join(e.kernel.ops), e.state) for e in entries)
        return frame("kernel, fusion, ops, state", rows)

    def again(self) -> Build:
        """Repeats the build as a new MindSpore process would, starting from the cache that this one left."""
        return Build(self._fusion, self._process.restarted(), self._folder)

    def _idle_patterns(self) -> list[str]:
        """Warns of each name in `fail` that matches no kernel, as a misspelt one would go unnoticed."""
        compiler = self._process.compiler
        kernels = [each.kernel for scope in self.decisions for each in scope.op_builds]
        kernels += [scope.kernel for scope in self.decisions]
        return [
            f"No kernel of this build is named {pattern!r}, so that fails nothing."
            for pattern in (compiler.fail if isinstance(compiler, tbe.SimulatedCompiler) else ())
            if not any(kernel and fnmatchcase(kernel.name, pattern) for kernel in kernels)
        ]
