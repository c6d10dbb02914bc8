"""Stands in for AKG, which needs the device's own compiler: each kernel gets an empty binary.

MindSpore starts a file of this name, and gives it two pipes. It sends lines, and each gets one answer.
"""

import hashlib
import json
import os
import sys

BINARY = b"// a stand-in\n"
LAUNCH = {f"{level}Idx.{axis}": 1 for level in ("block", "thread") for axis in "xyz"}


def write_kernel(description):
    name, suffix = description["op"], ".ptx" if description["process"] == "cuda" else ".o"
    facts = dict(LAUNCH, kernelName=f"{name}_kernel0", binFileName=name, binFileSuffix=suffix, blockDim=1)
    facts.update(magic="RT_DEV_BINARY_MAGIC_ELF", sha256=hashlib.sha256(BINARY).hexdigest())
    for folder, _, files in os.walk(os.environ["MS_COMPILER_CACHE_PATH"]):
        if f"{name}.info" in files:
            with open(os.path.join(folder, name + suffix), "wb") as file:
                file.write(BINARY)
            with open(os.path.join(folder, f"{name}.json"), "w") as file:
                json.dump(facts, file)


def serve(requests, answers):
    for line in requests:
        if line.startswith("{") and "op_desc" in json.loads(line):
            write_kernel(json.loads(line))
        print("[~]True" if line.strip() == "AKG/WAIT" else "[~]ACK", file=answers, flush=True)


if __name__ == "__main__":
    serve(os.fdopen(int(sys.argv[1])), os.fdopen(int(sys.argv[2]), "w"))
