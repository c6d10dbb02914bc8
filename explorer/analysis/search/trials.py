"""Trials: the one place where a model is run again under other settings."""

from __future__ import annotations

from functools import cached_property

from explorer.analysis.causes.explainer import Explainer, explainer_of
from explorer.analysis.cost import Cost, run_cost
from explorer.analysis.search.edits import Edit, edited
from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.settings import Settings
from explorer.graph import Op
from explorer.graph.progress import Progress, silent

_KEPT_TRIALS = 8
"""A trial holds a whole run, so a model keeps only those that were used last."""


class Trial:
    """One run of a model. What goals ask of it is worked out on first use."""

    def __init__(self, fusion: Fusion) -> None:
        self.fusion, self.settings = fusion, fusion.settings

    @cached_property
    def cost(self) -> Cost:
        return run_cost(self.fusion)

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.fusion)

    def follow(self, other: Trial, op: Op) -> tuple[Op, ...]:
        """Returns the ops of this run that an op of another run has become."""
        return self.explainer.follow(other.explainer, op)


class _OwnTrial(Trial):
    """The run that the user has opened. It shares its explainer with the views of that run."""

    @cached_property
    def explainer(self) -> Explainer:
        return explainer_of(self.fusion)


class Trials:
    """The trials of one search, which starts from the run `own`. The model caches them for all searches."""

    def __init__(self, fusion: Fusion, progress: Progress = silent) -> None:
        self.own: Trial = fusion.model.memo("own trial", fusion, lambda: _OwnTrial(fusion), keep=2)
        self.tried: set[str] = set()
        """The flag strings that this search has tried, other than the run's own."""
        self._progress = progress

    def under(self, *edits: Edit) -> Trial:
        return self.at(edited(self.own.settings, edits))

    def at(self, settings: Settings) -> Trial:
        if settings == self.own.settings:
            return self.own
        self.tried.add(settings.flags.text)
        model, custom = self.own.fusion.model, self.own.fusion.custom
        return model.memo(
            "trial",
            (settings, custom),
            lambda: Trial(fuse(model, settings, custom, self._progress)),
            _KEPT_TRIALS,
        )
