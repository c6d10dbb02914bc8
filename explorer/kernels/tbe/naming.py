"""Kernel names, worked out from the JSON alone, so that they serve for files as well as for new requests."""

from collections.abc import Mapping
from typing import Any

from explorer.kernels.json_text import dumps, std_hash

Json = Mapping[str, Any]

_UNHASHED_IN_OP = ("kernel_name", "Type", "full_name", "graph_id", "gen_model", "attr_desc")
_UNHASHED_IN_JOB = ("name", "ori_name", "op_name", "pattern", "output_data_desc")
_UNHASHED_IN_FUSION = ("fusion_op_name", "full_name")


def hashed_part(request: Json) -> dict[str, Any]:
    """Returns the part of a request that is hashed. Requests share a name if this part is equal."""
    is_legacy = "SocInfo" not in request
    if "fusion_op" in request:
        fusion = without(request["fusion_op"], *_UNHASHED_IN_FUSION)
        if not is_legacy:
            fusion["op_list"] = [_nameless(entry) for entry in fusion["op_list"]]
        return {"fusion_op": fusion}
    if is_legacy:
        return {"op_info": without(request["op_info"], "kernel_name")}
    return {
        "op_info": without(request["op_info"], *_UNHASHED_IN_OP),
        "SocInfo": without(request["SocInfo"], "socVersion"),
    }


def kernel_name(request: Json, op_name: str, device_id: int) -> str:
    """Returns the kernel's name. `op_name` is needed only for a single op in the v1.3 layout."""
    digest = std_hash("".join(map(dumps, hashed_part(request).values())))
    is_legacy = "SocInfo" not in request
    if "fusion_op" in request:
        members = [entry for entry in request["fusion_op"]["op_list"] if entry["type"] != "Data"]
        stem = "_".join(["te_fusion", *(member["func_name"] for member in members)])
    else:
        stem = request["op_info"]["name"] if is_legacy else op_name
    return f"{stem}_{digest}" if is_legacy else f"{stem}_{digest}_{device_id}"


def job_name(job: Json, device_id: int) -> str:
    """Returns the kernel's name for releases 1.5 to 2.2, which hash the ops without their names."""

    def nameless(slot: Any) -> Any:
        return [without(each, "name") for each in slot] if isinstance(slot, list) else without(slot, "name")

    entries = job["job_content"]["op_list"]
    hashed = [
        without(entry, *_UNHASHED_IN_JOB)
        | {key: list(map(nameless, entry[key])) for key in ("input_desc", "output_desc") if entry.get(key)}
        for entry in entries
    ]
    prefix = ["te_fusion"] if job.get("job_type") == "FusionOpCompile" else []
    functions = [entry["func_name"] for entry in entries if entry["type"] != "Data"]
    return "_".join([*prefix, *functions, str(std_hash(dumps(hashed))), str(device_id)])


def flat_name(full_name: str) -> str:
    """A node's name as v0.5 writes it."""
    return full_name.replace("/", "_").replace("-", "_")


def without(fields: Json, *keys: str) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key not in keys}


def _nameless(entry: Json) -> dict[str, Any]:
    blind = without(entry, "name")
    blind["output_desc"] = [without(descriptor, "name") for descriptor in entry["output_desc"]]
    if entry["type"] != "Data":
        blind["input_desc"] = [without(descriptor, "name") for descriptor in entry["input_desc"]]
        # MindSpore looks this key up to clear it of names, and the look-up itself adds it, as null.
        prebuilt = entry.get("prebuild_outs_attrs") or {}
        arguments = prebuilt.get("list_args")
        if isinstance(arguments, list):
            arguments = [without(each, "name") if isinstance(each, dict) else each for each in arguments]
        blind["prebuild_outs_attrs"] = {**prebuilt, "list_args": arguments}
    return blind
