"""GPU kernel selection for a whole model."""

from collections import Counter
from collections.abc import Iterator

from explorer.analysis.device.graphs import unfused_graphs
from explorer.analysis.tables import Row
from explorer.fusion.reason import counted
from explorer.graph import Model
from explorer.kernels.selection import OpSelection, Selection, rows_of, select_kernels, tables_version
from explorer.kernels.selection import Row as TypeRow

OP_COLUMNS = ("op", "type", "dtypes", "kernel", "code", "reason", "fix", "error")
TYPE_COLUMNS = ("registry", "inputs", "outputs", "verdict")
PARAMETER_COLUMNS = ("parameter", "kind", "dtype", "format", "set by", "rule")


def select(model: Model, compute_capability: int) -> Selection:
    parts = [select_kernels(graph, compute_capability) for graph in unfused_graphs(model)]
    return Selection(
        compute_capability,
        tuple(each for part in parts for each in part.ops),
        {tensor: info for part in parts for tensor, info in part.parameters.items()},
    )


def headline(selection: Selection) -> str:
    if not selection.ops:
        return "The model has no op that needs a kernel."
    kinds = Counter(each.kind for each in selection.ops)
    return (
        f"Of {counted(len(selection.ops), 'op')}, a native kernel is found for {kinds['native']:,}, "
        f"an AKG kernel for {kinds['AKG']:,}, and no kernel for {kinds['none']:,}."
    )


def tables_note() -> str:
    return f"The tables are those of MindSpore {tables_version()}. Later releases have far more kernels."


def op_row(each: OpSelection) -> Row:
    failure = each.failure
    reason = failure or each.warning
    return {
        "op": each.op.name,
        "type": each.op.type,
        "dtypes": str(TypeRow("native", each.request.inputs, each.request.outputs)),
        "kernel": each.kind,
        "code": reason and reason.code,
        "reason": reason and str(reason),
        "fix": each.fix and str(each.fix),
        "error": failure and failure.error_text,
    }


def type_rows(each: OpSelection) -> Iterator[Row]:
    """Every registered row of the op's type, in the order of trying, with what became of it."""
    verdicts = [str(attempt.mismatch or "selected") for attempt in each.attempts]
    for place, row in enumerate(rows_of(each.request.op)):
        more = ", …" * row.repeats
        yield {
            "registry": row.registry,
            "inputs": ", ".join(row.inputs) + more or "any",
            "outputs": ", ".join(row.outputs) + more or "any",
            "verdict": verdicts[place] if place < len(verdicts) else "not tried",
        }


def parameter_rows(selection: Selection) -> Iterator[Row]:
    for tensor, info in selection.parameters.items():
        yield {
            "parameter": tensor.name,
            "kind": "weight" if tensor.is_weight else "input",
            "dtype": info.dtype,
            "format": info.format,
            "set by": info.decided_by and info.decided_by.short_name,
            "rule": info.rule,
        }
