import pickle

import pytest

from explorer.graph import ExplorerError, Frame, Help, InputError, Message

FLAGS = "--opt_level=2 --enable_expand_ops=Softmax,LayerNorm --composite_op_limit_size=50"
MESSAGE = Message(
    "not fused",
    "not-listed",
    "Softmax stays a library op",
    (Frame("/home/ana/nets.py", 18, "    weights = self.softmax(scores)"),),
    ("on CPU, MindSpore 2.10 neither expands nor clusters Softmax",),
    (Help("no change is likely to pay, though --enable_expand_ops=Softmax would fuse it:", FLAGS),),
)


def test_a_message_prints_in_parts():
    assert str(MESSAGE).splitlines() == [
        "not fused [not-listed]: Softmax stays a library op",
        "  --> nets.py:18",
        "   |  weights = self.softmax(scores)",
        "  note: on CPU, MindSpore 2.10 neither expands nor clusters Softmax",
        "  help: no change is likely to pay, though --enable_expand_ops=Softmax would fuse it:",
        f"        {FLAGS}",
    ]


@pytest.mark.parametrize("width", [20, 47, 60])
def test_no_width_breaks_a_flag_or_a_line_to_paste(width):
    lines = list(MESSAGE.lines(width))
    assert len(lines) > 6
    assert " ".join(line for _, line in lines).split() == str(MESSAGE).split()
    assert [line.strip() for role, line in lines if role == "paste"] == [FLAGS]


def test_text_from_a_file_stays_text():
    name = "<img src=x>\x1b[2J"
    message = Message("note", "input", name, (Frame(name, 1, name),), (name,), (Help(name, name),))
    assert "<img" not in message._repr_html_()
    assert "\x1b" not in str(message)


def test_json_has_every_part():
    parts = MESSAGE.to_json()
    assert list(parts) == ["kind", "code", "headline", "sources", "notes", "help"]
    assert (parts["sources"][0]["line"], parts["help"][0]["paste"]) == (18, FLAGS)


@pytest.mark.parametrize(
    ("error", "code", "text"),
    [
        (ExplorerError("No such op", help=[Help("Try", "Add")]), "bad-request", "No such op. Try: Add"),
        (InputError("it is cut short", "a.ir", 7), "bad-file", "a.ir:7: it is cut short"),
    ],
)
def test_an_error_is_a_message_and_survives_the_way_from_a_worker(error, code, text):
    copy = pickle.loads(pickle.dumps(error))
    assert (copy.message, copy.message.code, str(copy)) == (error.message, code, text)
