"""Files of MindSpore's that say nothing about fusion, named for what they are."""

import re
from pathlib import Path

from explorer.graph import InputError

_DUMP = "To see its fusion, dump a run with MS_DEV_SAVE_GRAPHS=2, or use `fusion-explorer capture`"
_FAILED = (
    "this is the report of a compile that failed before fusion. "
    "Mend the error that it gives, and then dump the run with MS_DEV_SAVE_GRAPHS=2"
)
_CHECKPOINT = f"this is a checkpoint, which holds weights but no graph. {_DUMP}"
_TOTALS = "this table has only totals by type. Of the same profile, use"
_GRAPH_ENGINE = (
    "this is the Graph Engine's count of its own fusion passes (jit_level O2), which are not MindSpore's. "
    "Run at jit_level O1, and dump that with MS_DEV_SAVE_GRAPHS=2"
)
_BY_CONTENT = {
    r"last analyze fail log message|inputValue=analyze_fail|^# \[No\.\d+\] .*\n(#.*\n)*funcgraph ": _FAILED,
    r"^[ \t]*#IR entry +: @": (
        "this dump is from MindSpore 1.x, which is not read. Dump the run with 2.3 or later; "
        "of the old one, its kernel_meta folder can be read"
    ),
    r'\A\{\s*"(session_and_graph_id|graph_fusion|ub_fusion|graphId)': _GRAPH_ENGINE,
    r"\A.{0,200}Size\(KB\)\W+Allocation Time": (
        "this table says how long memory was held, not how long kernels ran. "
        "Of the same profile, use kernel_details.csv"
    ),
    r"\Aop_type\W+type_occurrences": f"{_TOTALS} *_op_detail_info_*.csv",
    r"\A.{0,80}OP Type\W+Core Type\W+Count": f"{_TOTALS} kernel_details.csv or op_summary_*.csv",
}
_BY_NAME = {
    r"analyze_fail.*\.(ir|dat)": _FAILED,
    r".*fusion_result\.json": _GRAPH_ENGINE,
    r".*\.mindir": (
        "this is an exported model, written before fusion. To have MindSpore compile it for any device, "
        "give it to `fusion-explorer capture`, or to `fx.capture`"
    ),
    r".*\.(air|onnx)": f"this is an exported model, written before fusion. {_DUMP}",
    r".*\.(ckpt|safetensors)": _CHECKPOINT,
    r".*\.(zip|tar|tgz|tar\.\w+|7z|rar|xz|bz2|zst)": (
        "this archive was not opened: it is cut short, lies inside a folder, or is neither zip nor tar. "
        "Give it by itself, or unpack it"
    ),
    r"ms_output.*\.pb": "this is a graph for MindInsight. Use the .ir dumps beside it",
}
"""Binary formats have no mark of their own."""


def unusable(path: Path, head: str) -> InputError | None:
    causes = [cause for mark, cause in _BY_CONTENT.items() if re.search(mark, head[:4000], re.MULTILINE)]
    causes += [cause for name, cause in _BY_NAME.items() if re.fullmatch(name, path.name.removesuffix(".gz"))]
    return InputError(causes[0], path) if causes else None
