"""Compiles kernel JSON with AKG and times it, each kernel in a child process: build_kernels.py JOB

JOB is a JSON file: `akg`, the folder of that package; a list of `kernels`; the number of
`processes`; and one kernel's limits, `seconds` and `bytes`. For each kernel it prints `built NUMBER FACTS`.
With `saves_values`, a kernel's tensors before and after its first call are saved as NUMBER/values.npz.
Times are CPU times, which other work on the machine stretches least.
"""

import ctypes
import json
import os
import re
import resource
import signal
import sys
import time
import traceback

RUN_SECONDS = 0.03
POOL_ALIGNMENT = 512
MOST_SAVED_ELEMENTS = 2**24
IDLE_FACTOR = 10
"""A child that waits uses no CPU time, so the clock on the wall limits it too."""


def cpu_seconds():
    """Returns the CPU time of this process and of its children, which include the linker."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def save(facts):
    with open("facts.json", "w") as file:
        json.dump(facts, file)


def build_and_run(kernel, job):
    import akg.composite

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_AS, (job["bytes"], job["bytes"]))
    signal.setitimer(signal.ITIMER_PROF, job["seconds"])
    signal.setitimer(signal.ITIMER_REAL, IDLE_FACTOR * (job["seconds"] + 1))
    attrs = dict(kernel.pop("build_attrs", {}), target="llvm")
    started = cpu_seconds()
    module = akg.composite.build(json.dumps(kernel), attrs)
    facts = {"compile_seconds": cpu_seconds() - started}
    save(facts)
    signal.setitimer(signal.ITIMER_PROF, max(job["seconds"], 10))
    save(dict(facts, run_seconds=run_seconds(module, kernel, job["saves_values"])))


def pooled(tensors):
    """Yields arrays of random values that lie end to end, as they do in MindSpore's memory pool.

    Tensors of one size can then share their cache sets: a kernel with dozens runs several times as long.
    """
    import numpy

    sizes = [numpy.empty(each["shape"], each["data_type"]).nbytes for each in tensors]
    pool = numpy.empty(sum(size + POOL_ALIGNMENT for size in sizes) + POOL_ALIGNMENT, numpy.uint8)
    start = -pool.ctypes.data % POOL_ALIGNMENT
    generator = numpy.random.default_rng(0)
    for tensor, size in zip(tensors, sizes):
        array = numpy.ndarray(tensor["shape"], tensor["data_type"], pool, start)
        array[...] = generator.uniform(0.5, 1, array.shape) + (array.dtype.kind != "f") / 2
        yield array
        start += size + -size % POOL_ALIGNMENT


def save_values(call, arrays):
    import numpy

    before = {f"before {name}": array.copy() for name, array in arrays.items()}
    call()
    numpy.savez("unfinished.npz", **before, **{f"after {name}": array for name, array in arrays.items()})
    os.rename("unfinished.npz", "values.npz")


def run_seconds(module, kernel, saves_values):
    from akg import tvm
    from akg.tvm._ffi.ndarray import numpyasarray

    tensors = [slot[0] for slot in kernel["input_desc"] or ()] + kernel["output_desc"]
    memory = list(pooled(tensors))
    arrays = [tvm.nd.NDArray(ctypes.pointer(numpyasarray(each)[0]), True) for each in memory]
    if saves_values and sum(each.size for each in memory) <= MOST_SAVED_ELEMENTS:
        save_values(lambda: module(*arrays), dict(zip((each["tensor_name"] for each in tensors), memory)))
    once = module.time_evaluator(module.entry_name, tvm.cpu(0), number=1)(*arrays).mean
    calls = max(1, min(1000, int(RUN_SECONDS / 10 / max(once, 1e-7))))
    repeats = 10 if once < 0.1 else 1
    return min(
        module.time_evaluator(module.entry_name, tvm.cpu(0), number=calls, repeat=repeats)(*arrays).results
    )


def start(number, job):
    os.mkdir(number)
    child = os.fork()
    if child:
        return child
    try:
        os.chdir(number)
        os.environ["MS_COMPILER_CACHE_PATH"] = os.getcwd()
        output = os.open("output.txt", os.O_WRONLY | os.O_CREAT)
        os.dup2(output, 1)
        os.dup2(output, 2)
        build_and_run(job["kernels"][int(number)], job)
    except BaseException as error:
        print("\nraised", *traceback.format_exception_only(type(error), error), file=sys.stderr, flush=True)
    finally:
        os._exit(0)


def outcome(number, status, job):
    """A kernel that was compiled but could not be timed has not failed."""
    if os.path.exists(f"{number}/facts.json"):
        with open(f"{number}/facts.json") as file:
            return json.load(file)
    ended_by = os.WTERMSIG(status) if os.WIFSIGNALED(status) else None
    if ended_by in (signal.SIGPROF, signal.SIGALRM):
        return {"overran": job["seconds"]}
    with open(f"{number}/output.txt", errors="replace") as file:
        output = file.read()
    if re.search("bad_alloc|MemoryError|out of memory", output):
        return {"failure": f"AKG needs more than {job['bytes'] / 2**30:g} GB of memory"}
    return {"failure": cause_in(output, ended_by)}


def cause_in(output, ended_by):
    """AKG buries its message among C++ stack frames."""
    lines = [line.strip() for line in output.rpartition("\nraised ")[2].splitlines()]
    told = [
        line
        for line in lines
        if line and not re.search(r"\[bt\]|Traceback \(most|^Stack trace|^File \"", line)
    ]
    crash = [f"AKG crashed ({signal.Signals(ended_by).name})."] if ended_by else []
    return " ".join(crash + told[-4:])[:600].rstrip(": ") or "AKG ended without a word"


def main():
    with open(sys.argv[1]) as file:
        job = json.load(file)
    os.chdir(os.path.dirname(sys.argv[1]))
    sys.path[0] = job["akg"]
    import akg.composite  # noqa: F401 (once, for all children)

    waiting, running = list(map(str, range(len(job["kernels"])))), {}
    while waiting or running:
        while waiting and len(running) < job["processes"]:
            number = waiting.pop(0)
            running[start(number, job)] = number
        child, status = os.wait()
        number = running.pop(child)
        print("built", number, json.dumps(outcome(number, status, job)), flush=True)


if __name__ == "__main__":
    main()
