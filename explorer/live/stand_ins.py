"""Libraries that stand in for CANN or CUDA, so that MindSpore's own plugin loads and compiles with no device.

The plugin tells which libraries and symbols it needs. One small library defines them all, under every name.
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from explorer.graph import ExplorerError
from explorer.live.installation import INSIDE, Installation, cache_folder

DEVICES = {"ascend": "Ascend", "gpu": "GPU", "cpu": "CPU"}
"""MindSpore's name for each."""

_SYSTEM_LIBRARY = re.compile(r"ld-linux|lib(c|m|z|dl|rt|util|pthread|gomp|gcc_s|stdc\+\+)\.so")
_NOT_THE_VENDORS = re.compile(r"_?Py|_Z\w{0,5}9mindspore")
_LIBRARY = "libstand_in.so"


@dataclass(frozen=True)
class _Vendor:
    hardware: tuple[str, ...]
    """Files of which the device's driver makes at least one."""
    plugins: tuple[str, ...]
    """Below MindSpore's `lib`. The first must exist."""
    home: str
    """MindSpore reads the toolkit's version and layout from the path of its libraries."""
    behaviours: Mapping[str, str]
    """For functions of the C file, the symbols that they serve. The rest just succeed."""
    opened_later: tuple[str, ...]
    looked_up_later: Callable[[Path], Iterable[str]]
    files: Mapping[str, str]
    environment: Mapping[str, str]
    """`{}` is the home."""


def _acl_functions(libraries: Path) -> Iterator[str]:
    """The plugin finds these by name, and an op whose function is missing would get another kernel."""
    for library in libraries.rglob("lib*ascend*.so*"):
        for name in re.findall(
            rb"(?<=\0)(?:acl(?:nn|rt|mdl|op|tdt|prof|[A-Z])|Msprof|Hccl|rt[A-Z])[^\W_]+(?=\0)",
            library.read_bytes(),
        ):
            yield name.decode()
            yield name.decode().removesuffix("GetWorkspaceSize") + "GetWorkspaceSize"


_GE = r"_ZNK?2ge\d+"
_VENDORS = {
    "ascend": _Vendor(
        hardware=("/dev/davinci_manager",),
        plugins=(
            "plugin/libmindspore_ascend.so.2",
            "plugin/libmindspore_ops_ascend.so",
            "libmindspore_ge_backend.so",
        ),
        home="latest",
        behaviours={
            "chip_name": "aclrtGetSocName",
            "empty_map": rf"{_GE}StatusFactory8InstanceEv",
            "empty_handle": rf"{_GE}((Graph|Tensor(Desc|Type)?|Shape|AscendString|Promote)C[12]E.*"
            r"|\w+\d(GetOutputDescE.*|GetTensorDescEv|Get(Origin)?ShapeEv))",
            "empty_operator": rf"{_GE}Operator(C[12]|Factory14CreateOperator)E.*",
            "affirm": rf"{_GE}OperatorFactory9IsExistOp.*",
            "one_device": "aclrtGetDeviceCount",
            "memory_size": "aclrtGetMemInfo",
            "allocate": "aclrtMalloc(Align32|Host)?",
            "new_handle": r"aclrt(Create(Stream|Event|Context)(With\w+|Ex\w*)?|GetCurrentContext)",
            "new_object": r"acl(op|mdl|rtAllocator)?Create(?!\w*GetWorkspaceSize)\w+",
            "empty_vector": rf"{_GE}(Shape7GetDims|Graph13GetDirectNode)Ev",
            "empty_string": rf"{_GE}Operator(7GetName|9GetOpType)Ev",
            "empty_text": rf"{_GE}AscendString9GetStringEv",
            "return_self": rf"{_GE}Operator\d+(SetAttr|SetInput|AddControlInput)E.*",
        },
        opened_later=tuple(
            f"lib{name}.so"
            for name in (
                "acl_op_compiler",
                "acl_tdt_channel",
                "acl_tdt_queue",
                "opapi",
                "opapi_nn",
                "profapi",
                "runtime",
            )
        ),
        looked_up_later=_acl_functions,
        files={"opp/.keep": "", "opp_kernel/.keep": ""},
        environment={
            "ASCEND_HOME_PATH": "{}",
            "ASCEND_OPP_PATH": "{}/opp",
            "MS_ALLOC_CONF": "enable_vmm:False",
        },
    ),
    "gpu": _Vendor(
        hardware=("/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1"),  # WSL2 has no /dev/nvidia*
        plugins=("plugin/libmindspore_gpu.so.11.6",),
        home="cuda-11.6",
        behaviours={
            "one_device": "cudaGetDeviceCount",
            "first_device": "cudaGetDevice",
            "version": "cuda(Runtime|Driver)GetVersion",
            "attribute": "cudaDeviceGetAttribute",
            "properties": "cudaGetDeviceProperties",
            "memory_size": "cudaMemGetInfo",
            "allocate": "cudaMalloc|cudaHostAlloc",
            "new_handle": r"cuda(Stream|Event)Create\w*|cu(dnn|blas|solverDn|sparse)Create(_v2)?",
        },
        opened_later=("libcudart.so.11.6.55",),
        looked_up_later=lambda _: (
            "cudaRuntimeGetVersion",
            "cudaDriverGetVersion",
            "cudaGetDevice",
            "cudaDeviceGetAttribute",
        ),
        files={"bin/nvcc": '#!/bin/sh\necho "Cuda compilation tools, release 11.6, V11.6.55"\n'},
        environment={"CUDA_HOME": "{}"},
    ),
}


def needs_stand_ins(device: str, mindspore: Installation) -> bool:
    """Returns True unless the device is here, with the libraries that MindSpore's plugin links."""
    if not (vendor := _VENDORS.get(device)):
        return False
    if not any(map(os.path.exists, vendor.hardware)):
        return True
    plugins = (mindspore.folder / "lib").glob(vendor.plugins[0].partition(".so")[0] + ".so*")
    missing = (re.findall(r"(\S+) => not found", _output("ldd", plugin)) for plugin in plugins)
    return all(set(names) - _shipped(mindspore).keys() for names in missing)


def stand_in_environment(device: str, mindspore: Installation) -> dict[str, str]:
    """The variables under which MindSpore finds the stand-ins, which are built on first use."""
    vendor, source = _VENDORS[device], INSIDE / f"{device}.c"
    plugin = mindspore.folder / "lib" / vendor.plugins[0]
    if sys.platform != "linux" or not plugin.exists():
        raise ExplorerError(
            f"MindSpore {mindspore.version} in {mindspore.folder} has no {DEVICES[device]} plugin that can "
            "run without the device. Give --python an environment on Linux x86-64 that has a release from "
            "2.5 on: pip install mindspore==2.10.0"
        )
    recipe = source.read_bytes() + Path(__file__).read_bytes() + str(plugin.stat().st_size).encode()
    folder = (
        cache_folder()
        / "stand-ins"
        / f"{device}-{mindspore.version}-{hashlib.sha256(recipe).hexdigest()[:8]}"
    )
    home = folder / vendor.home
    if not _is_whole(folder):
        try:
            _build(vendor, source, mindspore, folder)
        except OSError as error:
            raise ExplorerError(
                f"The stand-ins cannot be written to {folder.parent}: {error.strerror}. "
                "Set XDG_CACHE_HOME to a folder that can."
            ) from None
    searched = {"LD_LIBRARY_PATH": home / "lib64", "PATH": home / "bin"}
    variables = {name: value.format(home) for name, value in vendor.environment.items()}
    return (
        variables
        | {"MS_KERNEL_LAUNCH_SKIP": "all"}
        | {
            name: os.pathsep.join(filter(None, [str(first), os.environ.get(name)]))
            for name, first in searched.items()
        }
    )


def _fingerprint(folder: Path) -> str:
    files = sorted(path for path in folder.glob("*/*/*"))
    return "".join(f"{path.relative_to(folder)} {path.stat().st_size}\n" for path in files)


def _is_whole(folder: Path) -> bool:
    with suppress(OSError):
        return (folder / "contents").read_bytes() == _fingerprint(folder).encode()
    return False


def _build(vendor: _Vendor, source: Path, mindspore: Installation, folder: Path) -> None:
    compiler = next(filter(None, map(shutil.which, ("cc", "gcc", "clang"))), None)
    if not compiler or not shutil.which("readelf"):
        raise ExplorerError(
            "Without the device, its libraries need stand-ins, and building those takes a C compiler "
            "and readelf. Install them (on Debian: apt install gcc), or capture where the device is."
        )
    libraries, symbols = _wanted(vendor, mindspore, compiler)
    aliases = [
        f'void f{number}() __asm__("{symbol}") __attribute__((alias("{_behaviour(vendor, symbol)}")));\n'
        for number, symbol in enumerate(sorted(symbols))
    ]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        built = Path(scratch, "built")
        home, program = built / vendor.home, Path(scratch, source.name)
        for name, text in {**vendor.files, f"lib64/{_LIBRARY}": ""}.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
            (home / name).chmod(0o755)
        program.write_text(source.read_text() + "".join(aliases))
        _output(compiler, "-shared", "-fPIC", "-w", program, "-o", home / "lib64" / _LIBRARY)
        for name in libraries:
            (home / "lib64" / name).symlink_to(_LIBRARY)
        (built / "contents").write_text(_fingerprint(built))
        if not _is_whole(folder):  # another capture may have been quicker
            shutil.rmtree(folder, ignore_errors=True)
            built.rename(folder)


def _wanted(vendor: _Vendor, mindspore: Installation, compiler: str) -> tuple[set[str], set[str]]:
    """The libraries and symbols that the plugins, and all that they link, take from the vendor."""
    root, shipped = mindspore.folder / "lib", _shipped(mindspore)
    pending = [root / name for name in vendor.plugins if (root / name).exists()]
    linked, undefined, defined = set[str](), set[str](), set[str]()
    while pending:
        listing = _output("readelf", "--wide", "--dynamic", "--dyn-syms", pending.pop())
        names = set(re.findall(r"\(NEEDED\).*\[([\w.+-]+)\]", listing)) - linked
        linked |= names
        pending += [shipped[name] for name in names if name in shipped]
        system = (
            _output(compiler, f"-print-file-name={name}") for name in names if _SYSTEM_LIBRARY.match(name)
        )
        pending += filter(Path.exists, (Path(path.strip()) for path in system))
        undefined.update(re.findall(r" GLOBAL +DEFAULT +UND (\w+)", listing))
        defined.update(re.findall(r" DEFAULT +\d+ (\w+)", listing))
    libraries = {name for name in linked - shipped.keys() if not _SYSTEM_LIBRARY.match(name)}
    symbols = {name for name in undefined if not _NOT_THE_VENDORS.match(name)}
    return libraries | set(vendor.opened_later), (symbols - defined) | set(vendor.looked_up_later(root))


def _shipped(mindspore: Installation) -> dict[str, Path]:
    """By name. Of two builds for different versions of CUDA, the later."""
    return {path.name: path for path in sorted((mindspore.folder / "lib").rglob("*.so*"))}


def _behaviour(vendor: _Vendor, symbol: str) -> str:
    return next(
        (name for name, served in vendor.behaviours.items() if re.fullmatch(served, symbol)), "succeed"
    )


def _output(*command: str | Path) -> str:
    done = subprocess.run(
        command, capture_output=True, text=True, errors="replace", env=os.environ | {"LC_ALL": "C"}
    )
    if done.returncode:
        raise ExplorerError(
            f"{command[0]} failed while preparing the stand-ins: {done.stderr.strip()[-500:]}"
        )
    return done.stdout
