"""Real inputs for the readers' tests, and a way to compare what is read from them."""

import gzip
from pathlib import Path

from tests.recordings import DATA, run_folder

OWN_DATA = Path(__file__).parent / "data"
"""From MindSpore 2.10.0 on CPU, with the paths in comments made relative."""
BERT_RUN = DATA / "full-run" / "bert-layer"
FAULTS = DATA / "faults"
PROFILED = DATA / "profiled.tar.xz"
ASCEND_PROFILE = """Step Id,Name,Type,Start Time(us),Duration(us)
1,Kernel::KernelLaunch::Default/GraphKernel_Mul_Add_Neg_Exp_Add_Div_ReduceSum_split-op0/Dvm,Dvm,"100.0\t",12.0
1,Default/GraphKernel_Exp_ReduceSum_split-op0,Dvm,120.0\t,9.5
1,Kernel::KernelLaunch::Default/GraphKernel_Div_split-op0/Dvm,Dvm,140.0\t,5.5
1,aclnnInplaceZero_ZerosLike,ZerosLike,150.0\t,10
2,Kernel::KernelLaunch::Default/GraphKernel_Mul_Add_Neg_Exp_Add_Div_ReduceSum_split-op0/Dvm,Dvm,200.0\t,13.0
"""
"""Written after CANN's reference, for the run `simple.ascend.2.10`."""
SPLITTER_INPUT = "0018_stage3_split_1_shape_ops_splitter_0001.ir"


def text_of(path):
    data = path.read_bytes()
    return (gzip.decompress(data) if path.suffix == ".gz" else data).decode()


def of_run(pattern, name="simple.ascend.2.10"):
    return next(run_folder(name).rglob(pattern))


def dump_text(case="mixed.cpu"):
    return text_of(DATA / "split" / f"{case}.ir.gz")


def log_text(case="mixed.cpu"):
    return text_of(DATA / "split" / f"{case}.log.gz")


SAMPLES = {
    "dump": dump_text(),
    "log": log_text(),
    "gpu": text_of(DATA / "graph_kernel_split_mode.txt"),
    "kernel": text_of(next(BERT_RUN.rglob("Fused_BiasAdd_Reshape_GeLU*.info"))),
    "result": text_of(of_run("*_kernel_splitter*")),
    "final": text_of(of_run("graph_build*")),
    "dvm": text_of(of_run("dvm_kernel*")),
    "clusters": text_of(of_run("graph_kernel_cluster_*.txt")),
    "profile": ASCEND_PROFILE,
}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def clusters(model):
    return [
        node for compiled in model.graphs if compiled.clustered for node in compiled.clustered.fused_nodes
    ]


def structure(graph):
    """Op types, shapes and wiring."""
    return [
        (op.type, op.output.shape, made_by) for op, made_by in zip(graph.ops, graph.producers, strict=True)
    ]


def contents(model):
    """All that was read, apart from file names and line numbers."""
    ops = [
        (op.name, op.type, repr(op.inputs), repr(op.outputs), op.attrs, op.stack)
        for compiled in model.graphs
        for op in compiled.latest.leaves()
    ]
    recorded = {
        name: (split.patterns, split.areas, [(m.pattern, m.area, m.candidates) for m in split.matches or ()])
        for name, split in model.recorded.items()
    }
    return ops, recorded, model.target, model.flags, model.release, model.profile and model.profile.timings
