"""Comparisons of two different inputs: before and after an edit, two releases, two devices."""

import json
import linecache
import random

import pytest
from click.testing import CliRunner

import explorer as fx
from explorer.analysis.diff.growth import Growth, Limit
from explorer.analysis.diff.matching import match
from explorer.cli import main
from explorer.graph import ExplorerError, GraphBuilder
from tests.recordings import DATA, run_folder, unpacked


def capture(name):
    return unpacked(DATA / "edits.tar.xz") / name


def invoke(*arguments):
    return CliRunner().invoke(main, ["diff", *map(str, arguments)])


def built(lines, *, layers=1, shape=(8, 8), quoted=True):
    """A model from lines of source that assign to `h`. Unless `quoted`, its ops lack their lines' text."""
    source = "\n".join(["for _ in range(layers):", *(f"    {line}" for line in lines)])
    g, path = GraphBuilder(), "net.py"
    x = g.input("x", shape)
    names = {"op": g.op, "x": x, "h": x, "layers": layers}
    if quoted:
        linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
    exec(compile(source, path, "exec"), names)
    linecache.cache.pop(path, None)
    return g.build(names["h"], cluster=False)


def named_lines(compared):
    return {line.line for change in compared.changes for line in change.sources}


def kinds(compared):
    return [(each.kind, each.types) for each in compared.changes]


CHAIN = ["h = h * x", "h = op('Tanh', h)", "h = h + x", "h = op('Abs', h)"]
SOFTMAX = "h = op('Softmax', h, shape=h.shape, dtype=h.dtype)"


@pytest.mark.parametrize("other", ["again", "blank-lines"])
def test_two_captures_of_one_script_do_not_differ(other):
    compared = fx.diff(capture("base"), capture(other), max_growth=0)
    assert (compared.changes, compared.notes, compared.first) == ((), (), None)
    assert (compared.unchanged, compared.grew_too_much) == (compared.totals[0].kernels, False)


@pytest.mark.parametrize(
    ("edit", "text"), [("with-mul", "h = h * x"), ("with-add", "h = h + x"), ("with-sin", "h = ops.sin(h)")]
)
def test_an_op_inserted_in_a_training_step_names_its_line_alone(edit, text):
    for a, b in (("base", edit), (edit, "base"), ("blank-lines", edit)):
        changes = fx.diff(capture(a), capture(b)).changes
        assert {tuple((line.short, line.text.strip()) for line in each.sources) for each in changes} == {
            (("net.py:16", text),)
        }


def test_an_op_that_no_list_holds_splits_a_kernel_and_is_given_as_the_reason():
    compared = fx.diff(built(CHAIN), built([*CHAIN[:2], SOFTMAX, *CHAIN[2:]]))
    assert kinds(compared) == [("split", "Mul Tanh Add Abs"), ("added", "Softmax")]
    assert [(each.code, "Softmax" in each.reason) for each in compared.changes] == [("not-listed", True)] * 2
    assert (named_lines(compared), compared.first, compared.story) == ({4}, None, [])


def test_removing_that_op_joins_the_kernels():
    compared = fx.diff(built([*CHAIN[:2], SOFTMAX, *CHAIN[2:]]), built(CHAIN))
    assert kinds(compared) == [("joined", "Mul Tanh Add Abs"), ("lost", "Softmax")]
    assert compared.changes[0].reason.startswith("In A, Softmax")


def test_a_replaced_op_is_one_change():
    compared = fx.diff(built(CHAIN), built([line.replace("Tanh", "Exp") for line in CHAIN]))
    assert [(each.kind, each.detail) for each in compared.changes] == [
        ("changed", "has Exp where A has Tanh")
    ]
    assert named_lines(compared) == {3}


def test_a_kernel_of_new_ops_is_added_or_lost():
    short, long = built([*CHAIN, SOFTMAX]), built([*CHAIN, SOFTMAX, "h = op('Exp', h) - x"])
    assert kinds(fx.diff(short, long)) == [("added", "Exp Sub")]
    assert kinds(fx.diff(long, short)) == [("lost", "Exp Sub")]


def test_renamed_variables_and_reordered_branches_change_nothing():
    before = ["a = op('Exp', x) * x", "b = op('Abs', x) * x", "h = a - b"]
    after = ["right = x * op('Abs', x)", "left = op('Exp', x) * x", "h = left - right"]
    assert fx.diff(built(before), built(after)).changes == ()


def test_another_batch_size_changes_no_kernel_but_is_noted():
    compared = fx.diff(built([*CHAIN, SOFTMAX], layers=3), built([*CHAIN, SOFTMAX], layers=3, shape=(16, 8)))
    assert compared.changes == ()
    assert "float32[8, 8] in A and float32[16, 8] in B" in compared.notes[0]
    assert [each.percent for each in compared.growth] == [0, 100]


@pytest.mark.parametrize("seed", range(40))
def test_an_op_inserted_anywhere_in_repeated_layers_names_its_line_alone(seed):
    draw = random.Random(seed)
    forms = ["op('Tanh', {})", "{} * {}", "{} + {}", "op('Maximum', {}, {})", "op('Softmax', {}, **like)"]
    lines, values = ["like = {'shape': x.shape, 'dtype': x.dtype}"], ["h"]
    for number in range(12):
        form = draw.choice(forms)
        lines.append(f"v{number} = " + form.format(values[-1], draw.choice(["x", *values])))
        values.append(f"v{number}")
    lines.append("h = v11")
    place, quoted = draw.randrange(2, len(lines)), seed % 4 != 0
    form = draw.choice(forms) if quoted else "op('Minimum', {}, {})"
    new = f"{values[place - 1]} = " + form.format(values[place - 1], "x")
    a, b = (built(each, layers=3, quoted=quoted) for each in (lines, [*lines[:place], new, *lines[place:]]))
    assert named_lines(fx.diff(a, b)) == {place + 2}


@pytest.mark.parametrize("name", ["encoder.ascend.2.10", "encoder.gpu.2.10", "chain.ascend.2.10"])
def test_without_its_names_each_op_of_a_real_model_finds_itself(name):
    run = fx.fuse(run_folder(name)).fusion
    a, b = match(run, run, by_name=False)
    assert (a.unmatched(), a.numbers) == ([], b.numbers)


def test_blank_lines_change_nothing_even_if_the_names_differ():
    a, b = match(fx.fuse(capture("base")).fusion, fx.fuse(capture("blank-lines")).fusion, by_name=False)
    assert [(op.name, number) for op, number in a.numbers.items()] == [
        (op.name, number) for op, number in b.numbers.items()
    ]
    assert a.unmatched() == b.unmatched() == []


def test_two_releases_that_fuse_alike_do_not_differ():
    compared = fx.diff(run_folder("block16.ascend.2.7.1"), run_folder("block16.ascend.2.10"))
    assert (compared.changes, compared.unchanged) == ((), 7)


def test_two_devices_are_matched_although_each_expands_other_ops():
    compared = fx.diff(run_folder("block16.ascend.2.10"), run_folder("block16.gpu.2.10"))
    assert all(part.place != "absent" for each in compared.changes for part in each.parts)
    assert all(each.reason and each.sources for each in compared.changes)
    by_types = {each.types: each for each in compared.changes}
    silu, softmax = by_types["Neg Exp Add Div Mul"], by_types["Sub Exp ReduceSum"]
    assert (silu.kind, silu.code, [line.line for line in silu.sources]) == ("split", "not-listed", [27])
    assert (softmax.kind, softmax.detail) == ("fused", "from 1 plain op")
    assert softmax.reason.startswith("In A, Softmax")


@pytest.mark.parametrize(("limit", "status"), [("0", 1), ("33.3", 1), ("33.4", 0), ("50%", 0)])
def test_growth_beyond_the_limit_gives_status_1(limit, status):
    result = invoke(capture("base"), "--to", capture("with-sin"), "--max-growth", limit, "--json")
    printed = json.loads(result.stdout)
    assert (result.exit_code, printed["grew_too_much"]) == (status, bool(status))
    assert [printed[side]["totals"]["launches"] for side in "ab"] == [15, 20]
    assert {line for each in printed["changes"] for line in each["sources"]} == {"with-sin/net.py:16"}


def test_bytes_alone_can_fail_the_guard_and_shrinking_never_does():
    grown = invoke(capture("base"), "--to", capture("with-mul"), "--max-growth", 5)
    assert (grown.exit_code, grown.stdout.splitlines()[-1][:13]) == (1, "Failed: bytes")
    assert invoke(capture("with-sin"), "--to", capture("base"), "--max-growth", 0).exit_code == 0
    assert invoke(capture("base"), "--to", capture("with-sin")).exit_code == 0


def test_the_limit_itself_is_allowed_and_growth_from_nothing_is_not():
    assert Limit(2.9).exceeded_by([Growth("launches", 1000, 1029)]) == []
    assert Limit(1e9).exceeded_by([Growth("bytes", 0, 1)]) == [Growth("bytes", 0, 1)]


def test_the_usual_options_hold_for_both_runs_and_the_to_options_for_b():
    result = invoke(capture("base"), "--to", capture("again"), "--limit", 9, "--to-release", "2.9", "--json")
    a, b = (json.loads(result.stdout)[side] for side in "ab")
    assert (a["release"], b["release"]) == ("2.10", "2.9")
    assert a["flags"] == b["flags"] == "--opt_level=2 --composite_op_limit_size=9"


@pytest.mark.parametrize(
    "options",
    [["--max-growth", each] for each in ("-1", "nan", "inf", "much")]
    + [["--markdown", "--json"], ["--to", "missing"]],
)
def test_bad_options_give_status_2(options):
    result = invoke(capture("base"), "--to", capture("again"), *options)
    assert (result.exit_code, result.stdout) == (2, "")


def test_a_guard_refuses_an_input_that_lacks_the_plain_ops():
    log = capture("base") / "run.log"
    with pytest.raises(ExplorerError, match="cannot be checked"):
        fx.diff(log, capture("base"), max_growth=5)
    assert fx.diff(log, capture("base")).growth == ()


def test_the_markdown_summary_has_the_verdict_the_totals_and_the_line():
    result = invoke(capture("base"), "--to", capture("with-sin"), "--max-growth", 5, "--markdown")
    assert result.exit_code == 1
    assert result.stdout.splitlines()[2].startswith("**Failed: launches (15 → 20, +33.3%)")
    assert "- B: with-sin, cpu, MindSpore 2.10" in result.stdout
    assert "| launches | 15 | 20 | +33.3% |" in result.stdout
    assert "  - `net.py:16`: `h = ops.sin(h)`" in result.stdout


def test_text_from_a_file_stays_text_in_markdown():
    from markdown_it import MarkdownIt

    hostile = "<img src=x> ``` [a](b) **c** @team"
    line = f"h = op('Softmax', h, name={hostile!r}, shape=h.shape, dtype=h.dtype)"
    markdown = fx.diff(built(CHAIN), built([*CHAIN, line])).to_markdown()
    html = MarkdownIt().render(markdown)
    assert "&lt;img src=x&gt; ``` [a](b) **c** <code>@team</code>" in html
    assert not any(tag in html for tag in ("<img", "<a ", "<strong>c"))
