"""What the tests of the sweep, the chart and the comparison share."""

from pathlib import Path

from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.graph import GraphBuilder
from explorer.live.akg import Akg
from explorer.live.installation import Installation
from explorer.live.kernel_cache import Built
from explorer.live.overheads import Overheads
from tests.recordings import DATA

_STAND_IN = """
import gzip, os, re, sys, time
from pathlib import Path

if dumps := os.environ.get("MS_DEV_SAVE_GRAPHS_PATH"):
    Path(dumps).mkdir()
    dump = Path(dumps, "0017_stage3_split_1_shape_ops_splitter_0410.ir")
    dump.write_bytes(gzip.open(CASE + ".ir.gz").read())
    sys.stderr.write(gzip.open(CASE + ".log.gz", "rt").read())
    print(PASS_END, file=sys.stderr, flush=True)
    sys.exit()

flags = os.environ.get("MS_DEV_GRAPH_KERNEL_FLAGS", "")
with open(Path(__file__).with_name("flags.txt"), "a") as record:
    print(flags, *sys.argv[1:], file=record)
limit = int(re.search(r"limit_size=(\\d+)", flags + " limit_size=200")[1])
cache = Path(os.environ["MS_COMPILER_CACHE_PATH"], "akg_kernel_meta")
cache.mkdir(exist_ok=True)
for number in range(100 // limit):
    (cache / f"Fused_Add_{number}.info").touch()
    (cache / f"Fused_Add_{number}.so").touch()
if "compile_statistics:True" in os.environ["MS_DEV_RUNTIME_CONF"]:
    print("[PROF]compile_backend_graph costs 7 msec.")
    print("[PROF]compile_graph costs 500 msec.")
    print(f"[PROF]compile_graph costs {limit}e+03 msec.")
if limit == 13:
    sys.exit("out of luck")
if limit == 17:
    time.sleep(600)
print("fusion-explorer step_seconds=9")
print(f"epoch 2: fusion-explorer step_seconds={1e-4 / limit}")
"""
_PASS_END = (
    "[INFO] RUNTIME_FRAMEWORK(1,1,python):2026-01-01-00:00:00.000.000 [graph_kernel_pass_manager.cc:113] "
    "RunPass] Run graph kernel pass stage3_split_4_graph_kernel_splitter in 1 us"
)


def stand_in_script(folder):
    """A script that acts as one with MindSpore does. It fails at limit 13 and hangs at 17.

    When captured, it plays back a recording in which a fusion pattern was disabled.
    """
    script = folder / "train.py"
    case = str(DATA / "split" / "bert-train.cpu.disable")
    script.write_text(f"CASE, PASS_END = {case!r}, {_PASS_END!r}\n{_STAND_IN}")
    return script


def chain(length, shape=(8,), name="chain", op="Exp"):
    g = GraphBuilder(name)
    value = g.input("x", shape)
    for _ in range(length):
        value = g.op(op, value)
    return g.build(value)


def roots(length):
    """A chain that AKG compiles quickly however long it is, unlike one of Exp."""
    return chain(length, op="Sqrt")


def scalings(length):
    """No two of its kernels are equal, so small ones take long in all."""
    g = GraphBuilder("scalings")
    value = g.input("x", (8,))
    for number in range(length):
        value = g.op("Add" if number % 2 else "Mul", value, number + 2.0)
    return g.build(value)


def doubling(length):
    """Each op reads the one before twice, so the inlined expression has 2**length - 1 ops."""
    g = GraphBuilder("doubling")
    value = g.input("x", (8,))
    for _ in range(length):
        value = g.op("Mul", value, value)
    return g.build(value)


def fake_compiler(monkeypatch, cache, built_from):
    """In AKG's place, a function from a kernel's op types to its `Built`. Gives the list of what it got."""
    seen = []

    def compile_kernels(self, requests, timeout, on_built):
        for request in requests:
            seen.append(types := [op["name"] for op in request.describe()["op_desc"]])
            built = built_from(types)
            if on_built(request, Built(overran=timeout) if (built.compile_seconds or 0) > timeout else built):
                return

    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    monkeypatch.setattr(Akg, "compile", compile_kernels)
    monkeypatch.setattr(Installation, "find", lambda python: Installation("python", Path(), "2.10.0"))
    monkeypatch.setattr(Overheads, "of", lambda *_: Overheads(2, 0, 1e-4, 1e-4, 1e-4))
    monkeypatch.setattr("explorer.analysis.search.estimate.cores", lambda: 2)
    return seen


def run_of(model, target="cpu", release=None, flags=None, limit=None):
    return fuse(model, Settings.for_model(model, target, release, flags, limit))
