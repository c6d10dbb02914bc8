"""A finished TBE request, and the fields that all v1.3 requests share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from explorer.kernels.json_diff import Difference, JsonPath, differences
from explorer.kernels.json_text import dumps
from explorer.kernels.tbe.naming import hashed_part
from explorer.kernels.tbe.options import TbeOptions

_LICENCE = {
    "rl_tune_switch": "on",
    "op_tune_switch": "on",
    "rl_tune_list": "ALL",
    "op_tune_list": "ALL",
    "pass_list": "ALL",
}


@dataclass(frozen=True)
class TbeKernel:
    name: str
    request: Mapping[str, Any] = field(repr=False)
    """The JSON that goes to the TBE compiler."""
    input_bytes: tuple[int, ...]
    output_bytes: tuple[int, ...]
    entries: Mapping[int, JsonPath]
    """For each op number, where in `request` that op is described."""
    generic: tuple[str, ...]
    """The op types that have no registration, so that a generic one stood in."""

    @property
    def info_text(self) -> str:
        """What MindSpore saves as `kernel_meta/<name>.info`."""
        is_legacy_op = "op_info" in self.request and "SocInfo" not in self.request
        return dumps(hashed_part(self.request)["op_info"] if is_legacy_op else self.request) + "\n"


def name_differences(left: Mapping[str, Any], right: Mapping[str, Any]) -> list[Difference]:
    """The fields that keep two requests from sharing a kernel. Those that are not hashed are left out."""
    return differences(hashed_part(left), hashed_part(right))


def soc_info(options: TbeOptions) -> dict[str, Any]:
    return {
        "autoTilingMode": options.tune_mode,
        "socVersion": options.soc_version,
        "l1Fusion": "false",
        "l2Fusion": "false",
        "l2Mode": "2",
        **dict.fromkeys(("coreNum", "coreType", "op_debug_level", "op_impl_mode"), ""),
        "op_impl_mode_list": [],
    }


def platform_fields(options: TbeOptions) -> dict[str, Any]:
    return {"socVersion": options.soc_version, **_LICENCE}


def module_fields(function: str) -> dict[str, Any]:
    return {
        "module_name": f"impl.{function}",
        "py_module_path": "/usr/local/Ascend/opp/op_impl/built-in/ai_core/tbe",
    }
