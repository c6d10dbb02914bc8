import gzip
import json
import random
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from itertools import islice, pairwise

import psutil
import pytest

from explorer.analysis.search.goals import every_limit as search
from explorer.analysis.sweep import Counts, sweep
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.fusion.split.custom import CustomPattern
from explorer.fusion.targets import TARGETS
from explorer.graph import ExplorerError, GraphBuilder, Model
from explorer.kernels.composite import distinct_kernels
from explorer.readers.kernel_json.composite import read_composite
from tests.analysis.tuning import chain, run_of
from tests.recordings import DATA, split_case

SETTINGS = [
    *(Settings.of(target) for target in TARGETS),
    Settings.of("ascend-dvm", "2.3"),
    Settings.of("ascend-dvm", "2.10"),
    Settings.of("gpu", flags="--enable_stitch_fusion --enable_horizontal_fusion"),
]


def random_cluster(rng, name):
    g = GraphBuilder(name)
    values = [g.input("x", (8, 16)), g.input("y", (8, 16)), g.input("row", (1, 16))]
    read = set()

    def pick():
        value = values[-min(len(values), 1 + int(rng.expovariate(0.3)))]
        read.add(value)
        return value

    for number in range(rng.randint(5, 32)):
        x, named = pick(), {"name": f"{name}/op{number}"}
        match rng.choices(range(4), (4, 8, 2, 1))[0]:
            case 0:
                values.append(g.op(rng.choice(["Exp", "Neg", "Abs"]), x, **named))
            case 1:
                values.append(g.op(rng.choice(["Add", "Mul"]), x, pick(), **named))
            case 2:
                values.append(g.op("ReduceSum", x, axis=rng.choice([-1, -2]), keep_dims=True, **named))
            case _:
                values.append(g.op("Reshape", x, shape=(1, *x.shape[-2:]), **named))
    model = g.build(*(value for value in values[3:] if value not in read or rng.random() < 0.1))
    return model.graphs[0].clustered.ops[0]


def random_model(seed):
    rng = random.Random(seed)
    return Model.of_clusters("random", [random_cluster(rng, f"c{number}") for number in range(2)])


def result_of(run):
    """Counted from the run itself, without the sweep's code."""
    bodies = [kernel.body for kernel in run.kernels]
    return {
        "areas": sum(len(split.areas) for split in run.splits),
        "kernels": len(bodies),
        "distinct_kernels": distinct_kernels(run),
        "largest_kernel": max((len(body.ops) for body in bodies), default=0),
        "most_inputs": max((len(body.inputs) for body in bodies), default=0),
        "most_outputs": max((len(body.outputs) for body in bodies), default=0),
        "trims": sum(len(split.trims) for split in run.splits),
    }


def assert_equal_to_a_run_at(limits, swept):
    model, settings = swept.fusion.model, swept.fusion.settings
    layouts = {}
    for limit in limits:
        run, plateau = fuse(model, settings.with_limit(limit)), swept.at(limit)
        expected = result_of(run)
        assert {name: getattr(plateau.counts, name) for name in expected} == expected, f"limit {limit}"
        layout = [sorted((sorted(area.ops), area.mode) for area in split.areas) for split in run.splits]
        assert layouts.setdefault(plateau, layout) == layout, f"limit {limit}"
    for (below, lower), (above, upper) in pairwise(layouts.items()):
        assert (below.counts, lower) != (above.counts, upper), "one plateau is given as two"


@pytest.mark.parametrize(
    "settings", SETTINGS, ids=lambda s: f"{s.target.name} {s.release.name} {s.flags.text}"
)
def test_the_plateaus_equal_a_run_at_every_single_limit(settings):
    for seed in range(6):
        swept = sweep(fuse(random_model(seed), settings))
        assert swept.stop == "settled"
        assert swept.plateaus[0].first == 1
        assert all(below.last + 1 == above.first for below, above in pairwise(swept.plateaus))
        assert_equal_to_a_run_at([*range(1, swept.plateaus[-1].first + 8), 96, 97, 5000], swept)


def test_so_they_do_where_the_gpu_splitter_copies_ops():
    cases = map(json.loads, gzip.decompress((DATA / "gpu-split.jsonl.gz").read_bytes()).splitlines())
    small = (case["composite"] for case in cases if len(case["composite"]["op_desc"]) <= 25)
    runs = (run_of(Model.of_clusters("case", [read_composite(each)]), "gpu") for each in small)
    copying = list(islice((run for run in runs if any(area.copies for area in run.splits[0].areas)), 5))
    assert len(copying) == 5
    for run in copying:
        assert_equal_to_a_run_at([*range(1, 30), 5000], sweep(run))


@pytest.mark.parametrize("case", ["box-loss-grad.cpu", "mixed.ascend-akg", "gating.ascend-dvm"])
def test_so_they_do_on_recorded_networks(case):
    model, settings, _ = split_case(case)
    swept = sweep(fuse(model, settings))
    assert swept.stop == "settled"
    assert [plateau.counts.kernels for plateau in swept.plateaus] == [
        len(fuse(model, settings.with_limit(plateau.last)).kernels) for plateau in swept.plateaus
    ]


def test_every_count_of_a_chain():
    swept = sweep(run_of(chain(4)))
    assert swept.at(2).counts == Counts(
        areas=2,
        kernels=2,
        distinct_kernels=1,
        largest_kernel=2,
        most_inputs=1,
        most_outputs=1,
        boundary_bytes=4 * 32,
        boundary_tensors=4,
        unsized_tensors=0,
        trims=5,
    )


def test_a_plain_reshape_moves_no_bytes_but_a_plain_cast_does():
    g = GraphBuilder()
    model = g.build(g.op("Cast", g.op("Reshape", g.input("x", (8,)), shape=(2, 4)), dtype="float16"))
    counts = sweep(run_of(model, "ascend-akg")).at(1).counts
    assert (counts.areas, counts.kernels, counts.boundary_bytes) == (2, 0, 32 + 16)


def test_unknown_sizes_are_counted_apart():
    counts = sweep(run_of(chain(3, shape=("n",)), "gpu-dynamic")).at(1).counts
    assert (counts.boundary_bytes, counts.unsized_tensors) == (0, 6)


@pytest.mark.parametrize(
    ("limit", "max_limit", "stop", "last", "binds"),
    [
        (200, None, "settled", (12, 400), False),
        (12, None, "settled", (12, 24), False),
        (11, None, "settled", (12, 22), True),
        (3, None, "twice-the-limit", (6, 6), True),
        (3, 9, "max-limit", (9, 9), True),
        (200, 5, "max-limit", (5, 5), False),
        (0, None, "twice-the-limit", (2, 2), True),
        (-1, None, "settled", (12, 12), False),
    ],
)
def test_where_it_stops_and_why(limit, max_limit, stop, last, binds):
    swept = sweep(run_of(chain(12), limit=limit), max_limit=max_limit)
    assert (swept.stop, (swept.plateaus[-1].first, swept.plateaus[-1].last), swept.binds) == (
        stop,
        last,
        binds,
    )
    assert (swept.at(10**6) is not None) == (stop == "settled")
    assert swept.to_json()["limit"] == limit


def limits_split_here(monkeypatch):
    limits, run = [], search._Splitter.__call__
    monkeypatch.setattr(
        search._Splitter, "__call__", lambda self, job: limits.append(job.limit) or run(self, job)
    )
    return limits


def test_equal_clusters_are_swept_once_and_counted_each(monkeypatch):
    nodes = [chain(3).graphs[0].latest.ops[0].body.as_node(name) for name in "abc"]
    limits = limits_split_here(monkeypatch)
    swept = sweep(run_of(Model.of_clusters("layers", nodes)))
    assert limits == [1, 2, 3]
    assert [(each.counts.kernels, each.counts.distinct_kernels) for each in swept.plateaus][::2] == [
        (9, 1),
        (3, 1),
    ]


def test_a_cluster_is_not_split_again_above_its_last_change(monkeypatch):
    limits = limits_split_here(monkeypatch)
    sweep(run_of(chain(3)), max_limit=10**9)
    assert limits == [1, 2, 3]


def test_it_shows_where_a_higher_limit_gives_more_kernels():
    model, settings, _ = split_case("box-loss-grad.cpu")
    swept = sweep(fuse(model, settings))
    assert {each.first: each.kernels_gained for each in swept.plateaus if each.kernels_gained} == {11: 2}
    at_10, at_11 = (len(fuse(model, settings.with_limit(limit)).kernels) for limit in (10, 11))
    assert at_11 == at_10 + 2


def test_it_shows_where_the_dvm_cap_overrides_the_flag():
    capped = sweep(run_of(chain(100), "ascend-dvm", "2.3"))
    assert (capped.dvm_cap, capped.binds, capped.stop) == (96, False, "settled")
    assert [each.capped for each in capped.plateaus[-2:]] == [False, True]
    assert capped.current.largest_kernel <= 96
    later = sweep(run_of(chain(10), "ascend-dvm", "2.7"))
    assert later.dvm_cap is None
    assert not any(each.capped for each in later.plateaus)


def test_one_cluster_by_a_part_of_its_name():
    run = run_of(random_model(1))
    swept = sweep(run, cluster="c1")
    assert swept.cluster == "c1"
    assert swept.at(1).counts.areas == len(run.splits[1].graph.ops)


@pytest.mark.parametrize(
    "arguments",
    [{"cluster": "c"}, {"cluster": "d"}, {"max_limit": 0}, {"max_limit": 2.5}, {"max_limit": "9"}],
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(ExplorerError):
        sweep(run_of(random_model(1)), **arguments)


def test_a_model_without_clusters_has_one_empty_plateau():
    swept = sweep(run_of(Model.of_clusters("empty", [])))
    assert ([each.counts for each in swept.plateaus], swept.binds) == ([Counts()], False)
    assert swept.recommend().is_current


def test_the_table_and_the_json_hold_the_same_rows():
    swept = sweep(run_of(chain(4), limit=3))
    rows = json.loads(json.dumps(swept.to_json()))["plateaus"]
    assert swept.table.to_dict("records") == rows
    assert [
        (r["from"], r["to"], r["areas"], r["kernels"], r["distinct_kernels"], r["current"]) for r in rows
    ] == [
        (1, 1, 4, 4, 1, False),
        (2, 2, 2, 2, 1, False),
        (3, 3, 2, 2, 2, True),
        (4, 6, 1, 1, 1, False),
    ]


@pytest.fixture
def shared(monkeypatch):
    """Every sweep counts as long. Gives the limits that were still split in this process."""
    monkeypatch.setattr(search, "TRIAL_SECONDS", 0)
    monkeypatch.setattr(search, "LONG_SECONDS", 0)
    monkeypatch.setattr(search, "worker_count", lambda: 2)
    return limits_split_here(monkeypatch)


@pytest.fixture
def new_children():
    before = set(psutil.Process().children())
    return lambda: {each for each in psutil.Process().children() if each not in before and is_worker(each)}


def is_worker(process):
    """The pool also starts a resource tracker, which stays until this process ends."""
    with suppress(psutil.Error):
        return "LokyProcess" in " ".join(process.cmdline())


def test_workers_give_the_same_plateaus_and_are_gone_afterwards(request, new_children):
    model, settings, _ = split_case("box-loss-grad.cpu")
    run = fuse(model, settings)
    alone, fractions = sweep(run), []
    split_here = request.getfixturevalue("shared")
    run = fuse(replace(model), settings)  # the first model remembers its sweep
    assert sweep(run, progress=lambda _, done: fractions.append(done)).plateaus == alone.plateaus
    assert split_here == [1]
    assert fractions == sorted(fractions)
    assert 0 <= fractions[0] < fractions[-1] <= 1
    assert not new_children()


def test_cancelling_leaves_no_worker(shared, new_children):
    def cancel_once_they_run(activity, done):
        if new_children():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sweep(run_of(chain(30)), progress=cancel_once_they_run)
    assert not new_children()


def test_the_jobs_of_a_worker_that_dies_are_done_here(shared, new_children):
    def kill_workers(activity, done):
        for child in new_children():
            child.kill()

    swept = sweep(run_of(chain(8)), progress=kill_workers)
    assert sorted(shared) == [each.first for each in swept.plateaus] == [*range(1, 9)]


def test_a_pattern_of_lambdas_is_swept_in_this_process(shared):
    g = GraphBuilder()
    model = g.build(g.op("CumSum", g.op("Exp", g.input("x", (8,))), axis=0, shape=(8,)))
    greedy = CustomPattern("greedy", visits=lambda area: True, takes=lambda area, other: True)
    swept = sweep(fuse(model, Settings.of(), [greedy]))
    assert ([each.counts.kernels for each in swept.plateaus], shared) == ([2, 1], [1, 2])


def test_an_unguarded_script_is_not_run_again_by_the_workers(tmp_path):
    script = tmp_path / "unguarded.py"
    script.write_text(
        f"import sys; sys.path[:] = {sys.path!r}\n"
        "from explorer.analysis.search.goals import every_limit as search\n"
        "from explorer.analysis.sweep import sweep\n"
        "from tests.analysis.tuning import chain, run_of\n"
        "open('runs', 'a').write('run')\n"
        "search.TRIAL_SECONDS = search.LONG_SECONDS = 0\n"
        "print(len(sweep(run_of(chain(20))).plateaus))\n"
    )
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr, (tmp_path / "runs").read_text()) == ("20\n", "", "run")
