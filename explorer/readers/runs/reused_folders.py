"""Tells apart the dumps of several runs. MindSpore never clears a dump folder, so old dumps stay in it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from explorer.graph import Help, InputError
from explorer.readers.runs.belonging import MixedRunsError, is_older
from explorer.readers.runs.fingerprints import Fingerprint
from explorer.readers.runs.survey import Found

_Fingerprints = Callable[[Found], Fingerprint]

_RANDOMISED_HEAP = range(0x55 << 40, 0x66 << 40)
"""On x86-64, Linux puts each process's heap at a random place in this range."""
_LARGEST_HEAP = 16 << 30
_BACK_END_GRAPH = "kernel_graph"


@dataclass
class _Run:
    dumps: list[Found] = field(default_factory=list)
    """The newest comes first."""
    addresses: dict[str, int] = field(default_factory=dict)
    """The address of each main graph, by its name."""

    def could_write(self, dump: Found, address: int | None) -> bool:
        if address is None or not self.addresses:
            return True
        if dump.entry.startswith(_BACK_END_GRAPH) and dump.entry in self.addresses:
            return self.addresses[dump.entry] == address
        own = next(iter(self.addresses.values()))
        are_comparable = own in _RANDOMISED_HEAP and address in _RANDOMISED_HEAP
        return not are_comparable or abs(own - address) < _LARGEST_HEAP


def dumps_of_one_run(
    dumps: Sequence[Found], needed: Iterable[Found], fingerprint: _Fingerprints, notes: list[str]
) -> Sequence[Found]:
    """Returns the dumps of the run that the user named a dump of, else those of the newest run.

    Reading every dump would be slow. They are all read only if the oldest, the newest and those that are
    `needed` turn out to be of different runs.
    """
    by_age = sorted(dumps, key=lambda dump: -dump.modified)
    sample = {*needed, *by_age[:1], *by_age[-1:]}
    if len(_runs([dump for dump in by_age if dump in sample], fingerprint)) < 2:
        return dumps
    runs = _runs(by_age, fingerprint)
    named = {number: dump for number, run in enumerate(runs) for dump in run.dumps if dump.is_named}
    if len(named) > 1:
        first, second, *_ = named.values()
        raise MixedRunsError(second.path, first.path, "different processes wrote them")
    chosen = runs.pop(next(iter(named), 0))
    others = [dump for run in runs for dump in run.dumps]
    if not named:
        _check_is_newest_and_whole(chosen, others[0])
    which = "another run" if named else "an earlier run" if len(runs) == 1 else f"{len(runs)} earlier runs"
    count = "1 dump" if len(others) == 1 else f"{len(others):,} dumps"
    notes.append(f"Set aside {count} of {which}, such as {others[0].path.name}.")
    kept = set(chosen.dumps)
    return [dump for dump in dumps if dump in kept]


def _runs(by_age: Sequence[Found], fingerprint: _Fingerprints) -> list[_Run]:
    runs: list[_Run] = []
    for dump in by_age:
        address = fingerprint(dump).address
        run = next((run for run in reversed(runs) if run.could_write(dump, address)), None)
        if run is None:
            runs.append(run := _Run())
        run.dumps.append(dump)
        if address is not None:
            run.addresses.setdefault(dump.entry, address)
    return runs


def _check_is_newest_and_whole(run: _Run, other: Found) -> None:
    if not is_older(other, run.dumps[-1]):
        why = "different processes wrote them, and the files' times do not show which came later"
        raise MixedRunsError(other.path, run.dumps[-1].path, why)
    if not any(dump.entry.startswith(_BACK_END_GRAPH) for dump in run.dumps):
        raise InputError(
            "the latest run in this folder dumped no fusion pass: it had fusion off, or it failed earlier",
            run.dumps[0].path,
            code=MixedRunsError.code,
            notes=["The folder's dumps of fusion passes are left from an earlier run."],
            help=[
                Help("To see that earlier run, give the folder of its dumps alone:", str(other.path.parent))
            ],
        )
