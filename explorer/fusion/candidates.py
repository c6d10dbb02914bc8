"""Settles the target and the release where the input leaves several open, and asks if the choice matters."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.reason import counted, listed
from explorer.fusion.recorded import own_settings
from explorer.fusion.settings import Settings
from explorer.fusion.targets import RELEASES
from explorer.graph import ExplorerError, Help, Model
from explorer.graph.graph import PLUMBING
from explorer.graph.progress import Progress, silent

_KEPT_VERDICTS = 32


class Answer(NamedTuple):
    """One way to settle the question: a group of candidates that all give the same kernels."""

    label: str
    settings: Mapping[str, str]
    """The `target` and the `release` to give, as far as they are open."""

    @property
    def options(self) -> str:
        return " ".join(f"--{name} {value}" for name, value in self.settings.items())


class UnsettledError(ExplorerError):
    """The input fits several targets or releases, and they give different kernels."""

    code = "unknown-origin"

    guess: tuple[Model, Settings]
    """The model and its likeliest settings, with which the page can open in order to ask."""

    def __init__(self, headline: str, answers: Sequence[Answer] = ()) -> None:
        steps = [Help(f"For {answer.label}, give:", answer.options) for answer in answers]
        notes = ["In Python, the options are the arguments `target` and `release`."]
        steps.append(Help("Or add the run's log, which tells both."))
        super().__init__(headline, notes=notes, help=steps)
        self.answers = tuple(answers)


def settled(model: Model, settings: Settings, progress: Progress = silent) -> Settings:
    """Returns settings whose assumed target and release are safe to assume, or raises `UnsettledError`."""
    chosen, question = settings_or_question(model, settings, progress)
    if question:
        error = UnsettledError(question.message.headline, question.answers)  # the kept one stays light
        error.guess = model, chosen
        raise error
    return chosen


def settings_or_question(
    model: Model, settings: Settings, progress: Progress = silent
) -> tuple[Settings, UnsettledError | None]:
    """The same for the page, which opens the model under the likeliest settings and shows the question."""
    key = tuple(settings.to_json().values()), settings.assumed
    return model.memo("settled", key, lambda: _settle(model, settings, progress), _KEPT_VERDICTS)


def _settle(model: Model, settings: Settings, progress: Progress) -> tuple[Settings, UnsettledError | None]:
    rivals = _rivals(model, settings)
    if len(rivals) < 2 or model.is_outline:
        return settings, None
    if model.has_results:  # the compiler's own kernels rule out the candidates that do not give them
        own = (fuse(model, own_settings(model, each), progress=progress) for each in rivals)
        rivals = [each for each, run in zip(rivals, own, strict=True) if not run.real_run.misses] or rivals
    groups: dict[Hashable, list[Settings]] = {}
    counts: dict[Hashable, int] = {}
    for rival in rivals:
        run = fuse(model, rival, progress=progress)
        groups.setdefault(kernels := _kernels(run), []).append(rival)
        counts[kernels] = len(run.kernels)
    if len(groups) == 1:
        return rivals[0], None
    has_targets = len({each.target for each in rivals}) > 1
    groups_of_target = Counter(
        target for group in groups.values() for target in {each.target for each in group}
    )
    has_releases = max(groups_of_target.values()) > 1
    answers = [
        _answer(same, counts[kernels], has_targets=has_targets, has_releases=has_releases)
        for kernels, group in groups.items()
        for target in dict.fromkeys(each.target for each in group)
        if (same := [each for each in group if each.target is target])
    ]
    unknown = " and ".join(["target"] * has_targets + ["release of MindSpore"] * has_releases)
    headline = f"The input does not show its {unknown}, and the kernels depend on that."
    return settings, UnsettledError(headline, answers)


def _rivals(model: Model, settings: Settings) -> list[Settings]:
    """Returns the settings under each candidate that agrees with what was given, the present one first."""
    present = settings.target.name, settings.release.name
    target = None if "target" in settings.assumed else present[0]
    release = None if "release" in settings.assumed else present[1]
    pairs = sorted(model.candidates_with(target, release), key=lambda pair: pair != present)
    changed = (replace(settings.changed(*pair), assumed=settings.assumed) for pair in pairs)
    return list({(each.target, each.release): each for each in changed}.values())


def _kernels(run: Fusion) -> Hashable:
    """Predicted ops get new names in each run, so kernels are compared by their ops' types and results."""
    bodies = (
        tuple(sorted((op.type, op.output.type_text) for op in kernel.body.ops if op.type not in PLUMBING))
        for kernel in run.kernels
    )
    return frozenset(Counter(bodies).items())


def _answer(group: Sequence[Settings], kernels: int, *, has_targets: bool, has_releases: bool) -> Answer:
    first = group[0]
    releases = [name for name, release in RELEASES.items() if any(each.release is release for each in group)]
    words = [first.target.name] * has_targets + [f"MindSpore {listed(releases, 'or')}"] * has_releases
    settings = {"target": first.target.name} if has_targets else {}
    settings |= {"release": first.release.name} if has_releases else {}
    return Answer(f"{' with '.join(words)} ({counted(kernels, 'kernel')})", settings)
