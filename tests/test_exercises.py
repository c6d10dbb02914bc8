"""Each exercise of the course, after Run All and last to first, with its likely wrong answers."""

import ast
import re
import shutil
from functools import cache

import pytest

from tests.recordings import mindspore_python
from tests.test_notebooks import BLANK, FOLDER, NOTEBOOKS, SOLUTION, read

TRANSPOSE = 'g.op("Transpose", {}, perm=(1, 0))'.format
IS_TRANSPOSE = 'lambda area: area.dominant == "Transpose"'
IS_LIGHT = 'lambda area, other: other.op_class in ("ELEMWISE", "BROADCAST")'


def pattern(visits, takes, more=""):
    return f'fx.Pattern("mine", visits={visits}, takes={takes}{more})'


# For each exercise: a wrong answer, and words that its hint must hold.
WRONG = {
    "1/kernels": {
        "1": "see a whole row",
        "3": "stretch a small tensor",
        "5": "a kernel for each op, but some can share. Look at Sub-op0 → Exp-op0",
        "6": "only 5 ops",
        '"4"': "whole number",
    },
    "1/reason": {
        '"class"': "the only ops in the graph",
        '"size-limit"': "The limit here is 200",
        '"cirle"': "did you mean 'circle'",
    },
    "2/width": {
        "[0, 1]": "area 1 (Sqrt)",
        "[1]": "Compare the shape",
        "[]": "too short",
        "[0, 2]": "is visited",
    },
    "2/output": {"True": "as a result of the graph", '"False"': "without quotes"},
    "2/distance": {"1": "ReduceSum-op0 → RealDiv-op0", "3": "Could the reduction do", "5": "each op"},
    "3/reach": {
        "[3, 5]": "what do they feed",
        "[3, 4]": "leaves area 1",
        "[2, 3, 4, 5]": "to 2",
        "3": "a list",
    },
    "3/second": {"[1]": "count as one stop", "[2]": "area 2 (Transpose)", "[4]": "not a candidate"},
    "3/rewrite": {
        "g.build(x + x)": "computes something else",
        f'g.build(g.op("Exp", x + {TRANSPOSE("x")}))': "computes something else",
        'g.build(g.op("Exp", x) * 2)': "computes something else",
        f'g.build((e := g.op("Exp", x)) + {TRANSPOSE("e")})': "3 kernels",
        'g.op("Exp", x)': "pass g.build(output)",
    },
    "4/chain": {"1": "limit of 3 ops", "3": "limit of 3 ops", "5": "limit of 3 ops", "10": "limit of 3 ops"},
    "4/trim": {"[2]": "would fit, but", "[2, 4]": "= 6 ops, and the limit is 4", "[]": "whole list"},
    "4/limit": {"10": "The size limit makes", "200": "at most 25 ops", '"24"': "number"},
    "5/unlisted": {
        "1": "stages before it",
        "3": "Softmax-op0 runs as a plain operator",
        "4": "store the tensor",
    },
    "5/after": {
        '"fused"': "not yet being in one kernel",
        '"not-listed"': "flags of this run",
        '"size-limit"': "200",
        '"cluster-circle"': "still leave the cluster",
    },
    "5/flags": {
        '"--enable_cluster_op=Div"': "enable_cluster_ops",
        '"--enable_cluster_ops=div"': "Div",
        '"enable_cluster_ops=Div"': "Look at the flags",
        '"--enable_cluster_ops=RealDiv"': "Div-op0",
        '"--composite_op_limit_size=500"': "Div-op0",
    },
    "6/distinct": {
        "4": "what an input is called",
        "2": "their constants",
        "1": "shapes",
        "5": "only 4 kernels",
    },
    "6/heads": {"5": "only 4 ops", "2": "counting launches", "1": "Transpose-op0 →", "3": "Transpose-op0 →"},
    "7/order": {"True": "the patterns run in order"},
    "7/greedy": {"[0, 1]": "Trace every path", "[0]": "Trace every path", "[]": "its functions accept"},
    "7/pattern": {
        pattern("lambda area: True", "lambda area, other: True"): "goes too far",
        pattern(IS_TRANSPOSE, "lambda area, other: True"): "visits Transpose-op2 and takes ReduceSum-op0",
        pattern("lambda area: True", IS_LIGHT): "visits ReduceSum-op0 and takes Mul-op0",
        pattern(IS_TRANSPOSE, 'lambda area, other: other.op_class == "ELEMWISE"'): "Look at `takes`",
        pattern('lambda area: area.op_class == "Transpose"', IS_LIGHT): "look at `visits`",
        pattern(IS_TRANSPOSE, IS_LIGHT, ', direction="backward"'): "looks the other way",
        pattern('"Transpose"', IS_LIGHT): "Give visits= a function",
        pattern(IS_TRANSPOSE, "lambda area, other: None"): "must answer True, False or a reason",
        pattern('lambda area: area.dominat == "Transpose"', IS_LIGHT): "Did you mean `dominant`?",
        pattern(IS_TRANSPOSE, "lambda area: True"): "lambda area, neighbour:",
        pattern("lambda area: area.dominant == Transpose", IS_LIGHT): "name 'Transpose' is not defined",
    },
    "8/reason": {
        '"not-listed"': "Which op would that be",
        '"class"': "the only ops",
        '"circle"': "every op on the way",
    },
    "8/flag": {
        '"--enable_cluster_ops=Div"': "Sigmoid-op0",
        '"--enable_expand_ops=sigmoid"': "did you mean Sigmoid",
        "advice.flags": "at most 1 change",
        '"--enable_expand_ops=Sigmoid,SigmoidGrad"': "makes 2 changes",
    },
}
UNFILLED = {
    "2/width": ["[...]"],
    "5/flags": ['"..."'],
    "7/pattern": [pattern("...", "..."), pattern(IS_TRANSPOSE, "..."), pattern("lambda area: ...", IS_LIGHT)],
}
CELLS = {path.name[0]: read(path).cells for path in NOTEBOOKS}
EXERCISES = {
    f"{lesson}/{cell.id.removeprefix('exercise-')}": (cell.source, cells[number + 1].source)
    for lesson, cells in CELLS.items()
    for number, cell in reversed(list(enumerate(cells)))
    if cell.cell_type == "code" and BLANK.search(cell.source)
}


@cache
def after_run_all(lesson):
    names = {}
    for cell in CELLS[lesson]:
        if cell.cell_type == "code" and "fx.explore" not in cell.source:
            exec(cell.source, names)
    return names


def feedback(exercise, code):
    """Run the exercise's cell with that code in place of its blank line."""
    *statements, last = ast.parse(BLANK.sub(lambda _: code, EXERCISES[exercise][0])).body
    names = after_run_all(exercise[0])
    exec(compile(ast.Module(statements, []), "cell", "exec"), names)
    return eval(compile(ast.Expression(last.value), "cell", "eval"), names)


def answered(exercise, answer):
    return feedback(exercise, BLANK.search(EXERCISES[exercise][0])[0].partition("...")[0] + answer)


@pytest.mark.parametrize("exercise", EXERCISES)
def test_an_exercise_marks_every_answer_in_any_order(exercise):
    for answer, words in WRONG[exercise].items():
        found = answered(exercise, answer)
        assert found.status == "wrong" and words in found.text, (answer, found)
    for answer in ["...", *UNFILLED.get(exercise, ())]:
        assert repr(answered(exercise, answer)).startswith("? Your turn."), answer
    assert feedback(exercise, SOLUTION.fullmatch(EXERCISES[exercise][1])[1])


def test_the_first_lesson_hints_in_words_that_it_has_taught():
    hints = [answered(name, answer).text for name in WRONG if name[0] == "1" for answer in WRONG[name]]
    assert not re.search("light|injective|volume|pattern|producer|edge|broadcast|splitter", " ".join(hints))


def test_the_sixth_lesson_explains_its_terms():
    text = " ".join(cell.source for cell in CELLS["6"] if cell.cell_type == "markdown")
    assert {"Ascend", "AKG", "TBE", "DVM", "scope", "blocks", "gain", "weight"} <= set(
        re.findall(r"\*\*(\w+)\*\*", text)
    )
    assert "`op_desc` describes" in text


def test_the_last_widget_shows_the_readers_own_pattern_at_work():
    assert feedback("7/pattern", SOLUTION.fullmatch(EXERCISES["7/pattern"][1])[1])
    widget = eval(next(cell.source for cell in CELLS["7"] if cell.id == "watch"), after_run_all("7"))
    assert len(widget.run.kernels) == 12
    assert widget.run.explain(widget.step, widget.cluster).startswith("transpose_fwd: Area")


@pytest.mark.mindspore
def test_the_real_compiler_confirms_the_fix_of_the_last_lesson(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(FOLDER / "profiled.py", tmp_path)
    cell = next(cell.source for cell in CELLS["8"] if cell.id == "confirm")
    fix = eval(cell, after_run_all("8") | {"python": mindspore_python()}).to_json()["fixes"][0]
    assert (fix["flags"], fix["confirmed"]["fused"], fix["confirmed"]["builds"]) == (
        "--enable_expand_ops=Sigmoid --opt_level=2",
        True,
        True,
    )


# What the prose says of what its cells show, by lesson.
CLAIMS = {
    "1": ["len(unfused.kernels) == 9", "fused.kernels.bytes.sum() < unfused.kernels.bytes.sum() / 10"],
    "2": ["list(fx.fuse(model, limit=1).areas['class']) == ['ELEMWISE', 'BROADCAST', 'OPAQUE', 'REDUCE']"],
    "3": ["len(run.kernels) == 3", "run.reach_table(refusal).loc[0, 1]"],
    "4": [
        "forces.kernels.ops.max() == 200",
        "(moved := swept.table.set_index('from').boundary_bytes)[8] > moved[7]",
        "round((moved[1] - moved[20]) / 1e6) == 3 and round((moved[20] - moved[60]) / 1e5) == 3",
        "swept.recommend().limit < 200",
    ],
    "5": [
        "dict(run.boundaries.code.value_counts()[1:]) == {'cluster-circle': 5, 'not-alone': 3}",
        "run.boundaries.query('code == \"cluster-circle\"').consumer.str.contains('Norm').sum() == 4",
        "len(fixed.kernels) == len(run.kernels) + 4",
        "(run.fidelity, fixed.fidelity) == ('exact', 'predicted')",
        "answer.fixes[0].before.launches == answer.fixes[0].after.launches",
        "ratio.why('Exp', 'Tanh').fixes[0].flags == '--enable_cluster_ops=Div --opt_level=2'",
        "not run.why('softmax').fused",
    ],
    "6": [
        "list(run.parallel().table.launch.fillna(0)) == [0, 1, 1, 1]",
        "' '.join(fx.fuse('example:kernel-build').tbe().build().table.outcome[1::2]) == 'duplicate refused'",
    ],
    "7": [
        "len(fx.fuse(rms).kernels) == 2 and len(fx.fuse(rms, patterns=[epilogue]).kernels) == 1",
        "len(fx.fuse(norm, patterns=[early]).kernels) == 4",
        "len(fx.fuse(fx.example('bert-layer')).kernels) == 15",
    ],
    "8": [
        "0.25 < run.profile['fused_share'] < 1 / 3",
        "'Sigmoid' in advice.flags and advice.flags.count('--') > 1",
    ],
}


@pytest.mark.parametrize("lesson", CELLS)
def test_the_prose_is_true_of_what_the_cells_show(lesson):
    assert [claim for claim in CLAIMS[lesson] if not eval(claim, after_run_all(lesson))] == []
