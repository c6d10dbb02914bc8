"""Finds a kernel by any of its names: in a dump, in a profile, of its compiled code, or ours."""

import re

from explorer.fusion.kernel import Kernel
from explorer.fusion.pipeline import Fusion
from explorer.kernels.composite import composite_json
from explorer.kernels.composite.names import kernel_name

_NODE = re.compile(r"GraphKernel_(\w+)(-op\d+)?")
_CODE = re.compile(r"Fused_(\w+?)(?:_(\d{6,}))?(?:_kernel\d*)?\b")


def is_kernel_name(name: str) -> bool:
    return bool(_NODE.search(name) or _CODE.search(name))


def kernel_title(fusion: Fusion, kernel: Kernel) -> str:
    """A name that finds it again."""
    names = fusion.kernel_names.get(kernel, "").rpartition("/")[2], f"GraphKernel_{kernel.label}"
    fitting = (name for name in names if 0 < len(name) < 80 and find_kernels(fusion, name) == [kernel])
    return next(fitting, kernel.short_name)


def find_kernels(fusion: Fusion, name: str) -> list[Kernel]:
    if node := _NODE.search(name):
        own = [kernel for kernel in fusion.kernels if kernel.name == name]
        alike = [kernel for kernel in fusion.kernels if kernel.label == node[1]]
        ending = re.compile(rf"(^|/){node[0]}" + ("$" if node[2] else r"-op\d+$"))
        final = [kernel for kernel, its_name in fusion.kernel_names.items() if ending.search(its_name)]
        return own or (final if node[2] else []) or alike or final
    if code := _CODE.search(name):
        alike = [kernel for kernel in fusion.kernels if kernel_name(kernel.label, 0) == f"Fused_{code[1]}_0"]
        if fusion.model.is_outline:
            return [each for each in alike if name in each.split.name] or alike
        return [
            each for each in alike if code[2] and composite_json(each, fusion).hash == int(code[2])
        ] or alike
    return [kernel for kernel in fusion.kernels if name in (kernel.short_name, kernel.name)]
