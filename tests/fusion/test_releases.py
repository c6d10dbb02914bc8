"""The data files of the releases."""

from explorer.fusion import targets


def test_a_new_release_does_not_inherit_the_line_that_logs_the_flags(monkeypatch):
    real = targets.table
    monkeypatch.setattr(targets, "table", lambda name: {"inherits": "2.10"} if "99" in name else real(name))
    signs = targets._release.__wrapped__("2.99").data["signs"]
    assert targets.RELEASES["2.10"].data["signs"].keys() - signs.keys() == {"flags_line"}
