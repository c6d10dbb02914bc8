"""The one place that decides which target and release of MindSpore wrote the input.

Each file gives clues. A clue names the pairs of target and release that fit it. The pairs that go against
the fewest clues are the candidates, and `fusion/candidates.py` asks the user if their kernels differ.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from explorer.fusion.cluster.eligibility import Eligibility
from explorer.fusion.flags import LIMIT
from explorer.fusion.settings import Settings
from explorer.fusion.split.cpp.catalog import pattern_names
from explorer.fusion.targets import RELEASES, TARGETS, Release
from explorer.graph import Graph, Op
from explorer.readers.log.debug_log import Log
from explorer.readers.log.settings import logged_targets
from explorer.readers.outlines import types_in
from explorer.readers.runs.dump_series import Pass
from explorer.readers.stored.capture_record import CaptureRecord

Candidate = tuple[str, str]
"""The names of a target and of a release."""

_OLDEST, *_, _NEWEST = RELEASES
_ALL = tuple((target, release) for release in reversed(RELEASES) for target in TARGETS)
_BEFORE_THE_OLDEST = (
    f"is read as {_OLDEST}, the oldest release that is modelled. The splitter's patterns and its limit are "
    "the same there. It has no DVM, so Ascend is the target ascend-akg; it has no second split for dynamic "
    "shapes; and its op lists and recipes differ, so a prediction may be wrong."
)
_TOO_OLD = f"The input is of MindSpore 2.2 or older, and {_BEFORE_THE_OLDEST}"
_FLAG_SINCE_THE_OLDEST = "disable_packet_ops"
_OLD_END_OF_STAGE_0 = Pass(0, 6, "graph_kernel_cse")
_MOST_PASSES_OF_A_GRAPH = 64
_SHIFTS_EARLY_PASSES = re.compile(r"opt_level=1|able_pass=(?!build\.\w+(?!\w|,))")
"""Under such flags, the count of passes before the splitter says nothing of the target."""
_DVM_PASSES = ("symbol_engine_builder", "shrink_only_shape_needed")
"""In stage 3, these run only with DVM."""


class Clue(NamedTuple):
    fits: frozenset[Candidate]
    is_certain: bool
    """An uncertain clue holds under default flags or in most cases. Any certain clue outweighs it."""


@dataclass
class Evidence:
    """The clues of one file or of several. `+` joins the evidence of two files."""

    clues: list[Clue] = field(default_factory=list)
    stated_release: str | None = None
    """It outweighs all clues: a capture recorded it, or the files lie outside the modelled releases."""
    notes: list[str] = field(default_factory=list)

    def __add__(self, other: Evidence) -> Evidence:
        if self.stated_release and other.stated_release:
            return Evidence(self.clues + other.clues, self.stated_release, self.notes)
        release = self.stated_release or other.stated_release
        return Evidence(self.clues + other.clues, release, self.notes + other.notes)

    @property
    def candidates(self) -> tuple[Candidate, ...]:
        """The pairs that fit best, with the newest release first."""
        allowed = [each for each in _ALL if self.stated_release in (None, each[1])]
        misfits = {each: self._misfits(each) for each in allowed}
        return tuple(each for each in allowed if misfits[each] == min(misfits.values()))

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(target for target, _ in self.candidates))

    @property
    def releases(self) -> tuple[str, ...]:
        """The releases that fit best, oldest first."""
        fitting = {release for _, release in self.candidates}
        return tuple(release for release in RELEASES if release in fitting)

    def contradicts(self, other: Evidence) -> str | None:
        """Says why the two cannot be of one run. A release that is not modelled contradicts nothing."""
        own, theirs = self.certain(), other.certain()
        if self.notes or other.notes or not own or not theirs or own & theirs:
            return None
        targets = {target for target, _ in own} & {target for target, _ in theirs}
        return "they are of different " + ("releases of MindSpore" if targets else "targets")

    def certain(self) -> frozenset[Candidate]:
        """Returns the pairs that fit every certain clue."""
        allowed = frozenset(each for each in _ALL if self.stated_release in (None, each[1]))
        return allowed.intersection(*(clue.fits for clue in self.clues if clue.is_certain))

    def _misfits(self, candidate: Candidate) -> tuple[int, int]:
        missed = [clue.is_certain for clue in self.clues if candidate not in clue.fits]
        return missed.count(True), missed.count(False)


def of_targets(targets: Collection[str | None], *, is_certain: bool = True) -> Evidence:
    """For a file that only these targets write. None stands for a file that does not say."""
    known = frozenset(each for each in _ALL if each[0] in targets)
    return Evidence([Clue(known, is_certain)] if known else [])


def of_capture(record: CaptureRecord) -> Evidence:
    """A capture knows its device for certain. Its log may still show another target on that device."""
    device = TARGETS[record.target].device if record.target else None
    on_device = of_targets([name for name, target in TARGETS.items() if target.device == device])
    return of_version(record.mindspore) + on_device + of_targets([record.target], is_certain=False)


def of_version(version: str | None) -> Evidence:
    """For the version of MindSpore that a capture recorded."""
    if not (found := re.match(r"(\d{1,4})\.(\d{1,4})", version or "")):
        return Evidence()
    if found[0] in RELEASES:
        return Evidence(stated_release=found[0])
    if (int(found[1]), int(found[2])) < tuple(map(int, _OLDEST.split("."))):
        return Evidence([], _OLDEST, [f"MindSpore {version} {_BEFORE_THE_OLDEST}"])
    note = f"MindSpore {version} is newer than any that is modelled, and is read as {_NEWEST}."
    return Evidence([], _NEWEST, [note])


def of_log(log: Log) -> Evidence:
    """A log shows its target by the splitter's patterns, and its release by the flags and the passes."""
    evidence = of_targets(logged_targets(log))
    evidence.clues.append(_releases(lambda release: log.known_patterns <= _all_patterns(release)))
    passes = enumerate(map(Pass.named, log.passes[:_MOST_PASSES_OF_A_GRAPH]))
    is_usual = log.flags is not None and not _SHIFTS_EARLY_PASSES.search(log.flags_text)
    evidence += of_dump_names([(serial if is_usual else None, each) for serial, each in passes if each])
    if not (log.flags and LIMIT in log.flags):
        return evidence
    flags = log.flags.keys()
    if _FLAG_SINCE_THE_OLDEST not in flags:
        return evidence + Evidence([], _OLDEST, [_TOO_OLD])
    if unknown := sorted(flags - {flag for release in RELEASES.values() for flag in release.flags}):
        note = f"No known release has the flag {unknown[0]}, so the input is read as the newest, {_NEWEST}."
        return evidence + Evidence([], _NEWEST, [note])
    evidence.clues += [
        _releases(
            lambda each: all((flag in flags) == has for flag, has in each.data["logged_flags"].items())
        ),
        _releases(lambda each: each.data["signs"].get("flags_line") == log.flags_line, is_certain=False),
    ]
    return evidence


def of_dump_names(dumps: Collection[tuple[int | None, Pass]]) -> Evidence:
    """A dump's name gives its pass's place in the stage, and starts with the count of passes before it."""
    passes = {made_by for _, made_by in dumps}
    if _OLD_END_OF_STAGE_0 in passes:
        return Evidence([], _OLDEST, [_TOO_OLD])
    evidence = Evidence(_pass_clues(passes))
    if any(each.stage == 3 and each.name in _DVM_PASSES for each in passes):
        evidence += of_targets(["ascend-dvm"])
    for serial, made_by in dumps:
        if serial is not None and (fits := _with_serial(made_by, serial)):
            evidence.clues.append(Clue(fits, is_certain=False))  # a flag that disables a pass shifts it
    return evidence


def of_release_marks(marks: Collection[str]) -> Evidence:
    """For the texts in dumps that `fingerprints.MARKS` lists."""

    def can_hold_them(release: Release) -> bool:
        return all(release.data["signs"]["marks"].get(mark, True) for mark in marks)

    def agrees_on_zero_copy(release: Release) -> bool:
        return bool(release.data["signs"]["marks"]["zero_copy_attribute"] == ("zero_copy_attribute" in marks))

    return Evidence([_releases(can_hold_them), _releases(agrees_on_zero_copy, is_certain=False)])


def marked_targets(marks: Collection[str]) -> list[str]:
    """Returns the targets whose dumps hold these texts."""
    devices = {target.device for target in TARGETS.values()}
    if "typed_weight" in marks:
        devices -= {"CPU"}
    elif "untyped_weight" in marks:
        devices = {"CPU"}
    if "matmul_formats" in marks:
        devices -= {"Ascend"}
    return [name for name, target in TARGETS.items() if target.device in devices]


def of_clusters(graphs: Sequence[Graph], known: Evidence) -> Evidence:
    """Which ops were expanded and clustered shows the target, unless flags changed its op lists."""
    possible = known.certain()
    if len({target for target, _ in possible}) < 2:
        return Evidence()
    fitting: set[str] = set()
    for target, release in possible:
        if target not in fitting and all(_forms(graph, Settings.of(target, release)) for graph in graphs):
            fitting.add(target)
    return of_targets(fitting, is_certain=False)


def _forms(graph: Graph, settings: Settings) -> bool:
    """Whether the settings list every op that is in a cluster, and would take none of those outside."""
    rules = Eligibility(graph, settings)
    listed = rules.expand_list.types | rules.cluster_list.types

    def would_take(op: Op) -> bool:
        is_movable = op.type in listed and op.type != "Assign"  # a lone Assign gets no cluster
        return is_movable and (not rules.cluster_refusal(op) or isinstance(rules.expand(op), tuple))

    is_listed = (listed.issuperset(types_in(node.body.name)) for node in graph.fused_nodes if node.body)
    return all(is_listed) and not any(would_take(op) for op in graph.ops if op.body is None)


def _releases(fits: Callable[[Release], bool], *, is_certain: bool = True) -> Clue:
    names = {name for name, release in RELEASES.items() if fits(release)}
    return Clue(frozenset(each for each in _ALL if each[1] in names), is_certain)


def _all_patterns(release: Release) -> set[str]:
    return {name for target in TARGETS for name in pattern_names(Settings.of(target, release.name))}


def _pass_clues(passes: Iterable[Pass]) -> list[Clue]:
    places = {
        name: {
            (number.partition(".")[0], full_name.partition(".")[2]): number
            for full_name, number in (release.data["passes"] | release.data["signs"]["passes"]).items()
        }
        for name, release in RELEASES.items()
    }

    def clue(made_by: Pass) -> Clue:
        key, number = (str(made_by.stage), made_by.name), f"{made_by.stage}.{made_by.position}"
        return _releases(lambda release: places[release.name].get(key, number) == number)

    return [clue(made_by) for made_by in set(passes)]


def _with_serial(made_by: Pass, serial: int) -> frozenset[Candidate]:
    """Returns the candidates that run this many passes before that one, under default flags."""
    group = {0: "preprocess", 3: "split"}.get(made_by.stage)
    return frozenset(
        (target, name)
        for name, release in RELEASES.items()
        for target, own in release.data["signs"]["serials"].get(f"{group}.{made_by.name}", {}).items()
        if own == serial
    )
