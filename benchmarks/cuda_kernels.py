"""Has AKG generate CUDA for kernel JSON files. It needs no GPU, and leaves out nvcc.

It runs in a Python that has MindSpore, with its `lib/plugin/gpu11.6` and `lib` on LD_LIBRARY_PATH.
For each file it prints `built FILE` or `failed FILE CAUSE`.
"""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

sys.path[0] = str(Path(find_spec("mindspore").origin).with_name("_akg"))

composite = import_module("akg.composite")
import_module("tvm").register_func("tvm_callback_cuda_compile", lambda code: bytearray(b"//"), override=True)
for file in sys.argv[1:]:
    if child := os.fork():
        if status := os.waitpid(child, 0)[1]:
            print("failed", file, f"status {status}", flush=True)
        continue
    try:
        composite.build(Path(file).read_text(), {"target": "cuda"})
        print("built", file, flush=True)
    except Exception as error:
        print("failed", file, " ".join(str(error).split())[-300:], flush=True)
    os._exit(0)
