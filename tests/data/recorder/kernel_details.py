"""Has MindSpore's own viewer write `kernel_details.csv` for the kernels of the run `simple.ascend.2.10`.

No chip is at hand, so the times and the links from each task to its launch are made up. The columns and the
form of the names are the viewer's. Usage: kernel_details.py FOLDER
"""

import sys
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
from mindspore.profiler.analysis.viewer.ascend_kernel_details_viewer import AscendKernelDetailsViewer

KERNELS = ["Mul_Add_Neg_Exp_Add_Div_ReduceSum", "Exp_ReduceSum", "Div"]
FIRST, SECOND, THIRD = (f"Default/GraphKernel_{label}_split-op0" for label in KERNELS)
TASKS = [  # the launch, the device's name for the task, and its time
    (FIRST, FIRST, "12.000"),
    (SECOND, SECOND, "9.500"),
    (THIRD, "vmain_mix_aiv", "5.500"),
    (None, "aclnnInplaceZero_ZerosLikeAiCore_ZerosLike", "10.000"),
    (FIRST, FIRST, "13.000"),
]
HEADERS = ["Step ID", "Device_id", "Task ID", "Op Name", "OP Type", "Task Type", "Task Start Time(us)"]
HEADERS += ["Task Duration(us)", "Task Wait Time(us)", "Block Num"]

rows, events = [], []
for number, (launch, name, time) in enumerate(TASKS):
    start = f"{1_700_000_000_000_000 + 100 * number}.000"
    rows.append(("", "0", str(number), name, "N/A", "AI_VECTOR_CORE", f"{start}\t", time, "0", "8"))
    parent = launch and SimpleNamespace(name=f"Kernel::KernelLaunch::{launch}", ts=Decimal(start))
    events.append(SimpleNamespace(name=name, ts=Decimal(start), parent=parent, step_id=None))
options = {"ascend_profiler_output_path": sys.argv[1], "ascend_ms_dir": sys.argv[1], "jit_level": "O1"}
AscendKernelDetailsViewer(**options, profiler_level="Level1", activities=["CPU", "NPU"]).save(
    {
        "op_summary": np.array(rows, dtype=[(header, object) for header in HEADERS]),
        "op_summary_headers": HEADERS,
        "trace_view_container": SimpleNamespace(hardware_op_event={0: events}, get_step_id_time_dict=dict),
    }
)
