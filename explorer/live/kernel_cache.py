"""What the real compiler did with each kernel, kept by kernel, MindSpore version and machine."""

from __future__ import annotations

import hashlib
import json
import math
import os
import platform
import tempfile
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from explorer.graph.message import error_text
from explorer.live.installation import cache_folder


@dataclass(frozen=True)
class Built:
    """What the back end did with one kernel. None stands for what was not measured."""

    compile_seconds: float | None = None
    run_seconds: float | None = None
    failure: str | None = None
    """The back end's own message."""
    overran: float | None = None
    """The time limit, in seconds, at which the compile was stopped."""
    is_dry_run: bool = False
    """Its code was generated for a device that is not here."""
    was_checked: bool = False
    """The build was asked to compare the kernel's outputs with a plain evaluation of its ops."""
    value_error: float | None = None
    """The relative error that this showed, or 0 if rounding explains it. None if it could not be done."""

    def holds_within(self, timeout: float) -> bool:
        """A compile that was stopped says nothing of one that has more time."""
        return (self.overran or math.inf) >= timeout

    @property
    def fault(self) -> str | None:
        """Why there is no kernel that can be used."""
        if self.value_error:
            size = (
                "NaN or infinite"
                if math.isinf(self.value_error)
                else f"off by {error_text(self.value_error)}"
            )
            return (
                f"it builds, but on random inputs its output is {size}, against a plain evaluation of its ops"
            )
        return self.failure or (self.overran and f"still compiling after {self.overran:.3g} s") or None


@dataclass(frozen=True)
class KernelCache:
    """A small file for each entry. One that cannot be read is missing, and so is made again."""

    version: str

    @classmethod
    def of_release(cls, release: str) -> KernelCache | None:
        """The one last used here, among that release's versions; else among all."""
        with suppress(OSError):
            used = [each for each in _machine_folder().iterdir() if each.is_dir()]
            used.sort(key=lambda each: (each.name.startswith(f"{release}."), each.stat().st_mtime))
            return cls(used[-1].name) if used else None
        return None

    def get(self, key: str) -> Built | None:
        with suppress(TypeError):
            built = Built(**self.read(key))
            numbers = built.compile_seconds, built.run_seconds, built.overran
            if (
                isinstance(built.failure, str | None)
                and isinstance(built.value_error, float | None)
                and all(each is None or is_time(each) for each in numbers)
            ):
                return built if built != Built() else None
        return None

    def put(self, key: str, built: Built) -> None:
        self.write(key, asdict(built))

    def read(self, key: str) -> Any:
        with suppress(OSError, ValueError, RecursionError):
            return json.loads(self._file(key).read_bytes())
        return None

    def write(self, key: str, content: Any) -> None:
        """Without a writable cache, work is only slower."""
        file = self._file(key)
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=file.parent, delete=False) as scratch:
                json.dump(content, scratch)
            Path(scratch.name).replace(file)

    def _file(self, key: str) -> Path:
        return _machine_folder() / self.version / f"{key}.json"


def is_time(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value < math.inf


def digest(content: object) -> str:
    return hashlib.blake2b(json.dumps(content, sort_keys=True).encode(), digest_size=12).hexdigest()


def _machine_folder() -> Path:
    """A home folder may be shared among machines."""
    return cache_folder() / "kernels" / machine()


@cache
def machine() -> str:
    """Returns a digest of this machine's processor."""
    processor = platform.processor()
    with suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        processor = next((line for line in lines if line.startswith("model name")), processor)
    return digest([platform.machine(), processor, os.cpu_count()])
