"""All that is worked out from a model is kept by the model, and is freed with it."""

import gc
import pickle
import weakref

import pytest

import explorer as fx
from tests.recordings import run_folder


def ask_everything(model):
    run = fx.fuse(model)
    first = run.boundaries.iloc[0]
    answer = run.why(first.producer, first.consumer)
    other = run.rerun(flags="--disable_cluster_ops=Mul")
    return run.notes, run.profile, answer.fixes, other.notes, fx.advise(run), fx.sweep(run, max_limit=4)


@pytest.mark.parametrize("name", ["simple.ascend.2.10", "mlp.cpu.2.10"])
def test_a_discarded_model_is_freed_whatever_was_asked_of_it(name):
    model = fx.load(run_folder(name))
    ask_everything(model)
    remains = [weakref.ref(each) for each in (model, model.graphs[0].unfused, model.graphs[0].clustered)]
    del model
    gc.collect()
    assert [each() for each in remains] == [None] * 3


def test_the_results_used_last_are_kept():
    model, made = fx.Model("empty", ()), []
    for key in "abacab":
        model.memo("letters", key, lambda key=key: made.append(key), keep=2)
    assert made == list("abcb")


def test_a_model_is_pickled_without_its_results():
    model = fx.Model("empty", ())
    model.memo("function", None, lambda: lambda: "cannot be pickled")
    assert pickle.loads(pickle.dumps(model)).memo("function", None, lambda: "new") == "new"
