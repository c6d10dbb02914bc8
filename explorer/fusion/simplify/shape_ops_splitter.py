"""Copies shared Reshapes before the split."""

from dataclasses import replace

from explorer.fusion.decisions import ReshapeCopied, Step
from explorer.fusion.editor import BodyEditor
from explorer.fusion.passes import Pass, in_bodies
from explorer.graph import Op, Tensor


def shape_ops_splitter(editor: BodyEditor) -> None:
    """Gives each reader of a Reshape its own, so that a shared Reshape does not hold areas apart."""
    ops, outputs = editor.ops, set(editor.outputs)
    readers: dict[Tensor, dict[Tensor, None]] = {op.output: {} for op in ops if op.type == "Reshape"}
    if not readers:
        return
    for op in ops:
        for tensor in op.inputs:
            if tensor in readers:
                readers[tensor][op.output] = None
    for op in reversed(ops):
        if op.type == "Reshape":
            extra = list(readers[op.output])[op.output not in outputs :]
            copies = [_copy_for(editor, op, reader) for reader in extra]
            if op.inputs[0] in readers:
                readers[op.inputs[0]].update(dict.fromkeys(copies))
            if copies:
                made = tuple(filter(None, map(editor.producer, copies)))
                editor.steps.append(Step(ReshapeCopied(op, tuple(copy.name for copy in made)), (op,), made))


def _copy_for(editor: BodyEditor, reshape: Op, reader_output: Tensor) -> Tensor:
    name = editor.claim(reshape.name)
    copy = replace(reshape.output, name=name)
    editor.put(replace(reshape, name=name, outputs=(copy,)))
    reader = editor.producer(reader_output)
    assert reader is not None
    inputs = [copy if tensor is reshape.output else tensor for tensor in reader.inputs]
    editor.put(replace(reader, inputs=tuple(inputs)))
    return copy


PASS = Pass(in_bodies(shape_ops_splitter, holding=["Reshape"]), "simplify")
