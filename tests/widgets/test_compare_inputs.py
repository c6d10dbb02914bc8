"""The Compare panel with another input as run B."""

import explorer as fx
from explorer.graph.progress import silent
from tests.recordings import DATA, unpacked
from tests.widgets.test_panels import ask, of_kind, session_of


def compare(other):
    edits = unpacked(DATA / "edits.tar.xz")
    session = session_of("gelu").with_model(fx.load(edits / "base"), silent)
    return session, ask(session, "compare", input=str(edits / other))


def test_the_panel_shows_what_the_command_does_and_links_to_this_run():
    session, view = compare("with-sin")
    expected = fx.diff(session.fusion.model, unpacked(DATA / "edits.tar.xz") / "with-sin")
    shown = of_kind(view["aside"], "message")
    assert [each["headline"] for each in shown] == [each.headline for each in expected.messages]
    assert {line["place"] for each in shown for line in each["sources"]} == {"net.py:16"}
    assert [each["link"] is None for each in shown] == [each["label"] == "added" for each in shown]


def test_a_wrong_path_leaves_the_field_to_correct_it():
    _, view = compare("missing")
    assert "missing" in of_kind(view["blocks"], "message")[0]["headline"]
    assert [control["name"] for control in view["controls"]] == ["input"]
