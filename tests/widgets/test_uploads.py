"""What the page makes of uploaded files, and when it asks."""

import pytest

import explorer as fx
from explorer.fusion.candidates import UnsettledError
from explorer.graph.progress import silent
from explorer.widgets.session import Session, Uploads
from explorer.widgets.views.viewer import Viewer
from tests.readers.samples import PROFILED, of_run
from tests.recordings import DATA, run_facts, unpacked

AMBIGUOUS = "acts.ascend.2.10"


def uploaded(session, *files):
    uploads = Uploads()
    uploads.begin()
    for file in files:
        uploads.append(file.name, file.read_bytes(), 0)
    return session.with_upload(uploads.read(silent), silent)


def profile():
    return next(unpacked(PROFILED).rglob("cpu_op_detail_info_0.csv"))


@pytest.fixture
def session():
    return Session(Viewer(fx.fuse(fx.example("chain")).fusion))


def test_an_archive_is_read_together_with_another_file(session):
    model = uploaded(session, DATA / "runs" / "mlp.cpu.2.10.tar.xz", profile()).fusion.model
    assert (model.name, model.is_outline, bool(model.profile)) == ("mlp.cpu.2.10", False, True)


def test_a_profile_that_comes_later_joins_the_run_and_keeps_its_settings(session):
    folder = unpacked(PROFILED)
    without = uploaded(session, *folder.rglob("*.ir"), folder / "run.log")
    assert without.fusion.model.profile is None
    assert fx.Run(uploaded(without, profile()).fusion).kernels.equals(fx.fuse(folder).kernels)
    assert uploaded(without.configured({"limit": 3}, silent), profile()).fusion.settings.limit == 3


def test_a_profile_does_not_join_an_example(session):
    assert uploaded(session, profile()).fusion.model.is_outline


def test_one_answer_settles_the_question_and_is_no_change_of_settings(session):
    asking = uploaded(session, of_run("*stage0*_graph_kernel_cse_*", AMBIGUOUS))
    answer = next(each for each in asking.view()["question"]["answers"] if "ascend-dvm" in each["action"])
    answered = asking.configured(answer["link"]["settings"], silent)
    assert (answered.view()["question"], answered.view()["change"]) == (None, None)
    assert len(answered.fusion.kernels) == len(run_facts(AMBIGUOUS)["kernels"])


def test_the_widget_opens_to_ask_but_gives_no_guessed_run():
    widget = fx.explore(of_run("*stage0*_graph_kernel_cse_*", AMBIGUOUS))
    with pytest.raises(UnsettledError):
        _ = widget.run
