import inspect

import pytest

from explorer.examples import gallery
from explorer.fusion.pipeline import fuse
from explorer.fusion.reason import Reason
from explorer.fusion.settings import Settings
from explorer.fusion.split import reasons
from explorer.fusion.targets import RELEASES, TARGETS

STEPPED = [example for example in gallery().values() if example.tab == "steps"]


def fused(example):
    model = example.model()
    return fuse(model, Settings.for_model(model))


def shown_by(fusion):
    """The patterns that merged something, and the codes of all refusals."""
    shown = set()
    for split in fusion.splits:
        shown |= {pattern.disabled.code for pattern in split.patterns if pattern.disabled}
        for step in split.steps:
            found = [step.refusal, step.defect, step.size if step.is_trim else None]
            found += [verdict.refusal for verdict in (*step.verdicts, *step.vetoes)]
            shown |= {reason.code for reason in found if reason} | ({step.pattern} if step.changes else set())
    return shown


@pytest.mark.parametrize("example", STEPPED, ids=lambda example: example.name)
def test_an_example_shows_its_lesson(example):
    assert example.shows
    assert set(example.shows) <= shown_by(fused(example))


def test_every_lesson_is_one_line():
    assert all(20 < len(example.lesson) <= 120 for example in gallery().values())


def test_every_pattern_has_an_example():
    model = gallery()["chain"].model()
    runs = (fuse(model, Settings.of(target, release)) for target in TARGETS for release in RELEASES)
    patterns = {pattern.name for run in runs for pattern in run.splits[0].patterns}
    assert patterns <= set().union(*(shown_by(fused(example)) for example in STEPPED if example.shows))


def test_every_refusal_of_the_cpp_splitter_has_an_example():
    kinds = [kind for _, kind in inspect.getmembers(reasons, inspect.isclass) if issubclass(kind, Reason)]
    codes = {kind.code for kind in kinds if hasattr(kind, "code") and kind is not reasons.Declined}
    assert codes <= {item for example in STEPPED for item in example.shows}
