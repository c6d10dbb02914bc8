import pytest

from explorer.examples import gallery
from explorer.fusion.settings import Settings
from explorer.fusion.split.gpu.defects import MissingEdge
from explorer.fusion.split.gpu.engine import split_on_gpu
from tests.gpu_oracle import as_answer, ask_mindspore, random_case
from tests.recordings import mindspore_python

SEEDS = range(500)
LARGE_SEEDS = range(500, 530)


@pytest.mark.mindspore
def test_fresh_graphs_and_the_gallery_split_as_in_mindspore():
    python = mindspore_python()
    cases = {seed: random_case(seed) for seed in SEEDS}
    cases |= {("large", seed): random_case(seed, most_ops=300) for seed in LARGE_SEEDS}
    for example in gallery().values():
        if example.group.startswith("GPU"):
            model = example.model()
            cases[example.name] = model.graphs[0].latest.ops[0].body, Settings.for_model(model)
    answers = ask_mindspore(python, cases.values(), timeout=300)

    merging = set()
    for (name, case), answer in zip(cases.items(), answers, strict=True):
        split = split_on_gpu("case", *case)
        fails = any(isinstance(step.defect, MissingEdge) for step in split.steps)
        assert (None if fails else as_answer(split)) == answer.get("areas"), name
        merging.update(step.pattern for step in split.steps if step.changes)
    assert merging == {pattern.name for pattern in split.patterns}
