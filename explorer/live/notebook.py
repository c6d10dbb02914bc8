"""Turns a notebook's code cells into Python files, so that MindSpore can read and quote their lines."""

from pathlib import Path

from explorer.graph import InputError

_RUN_THEIR_BODY = ("%%time", "%%capture", "%%fusion")


def cells_of(notebook: Path) -> dict[str, bytes]:
    """Returns a file for each code cell, in order. A file is named after the cell's place among them."""
    import nbformat  # both are slow to import
    from IPython.core.inputtransformer2 import TransformerManager

    try:
        cells = nbformat.reads(notebook.read_text(encoding="utf-8-sig"), as_version=4).cells  # type: ignore[no-untyped-call]
    except (ValueError, AttributeError, nbformat.ValidationError):
        raise InputError("not a Jupyter notebook", notebook) from None
    transformer = TransformerManager()  # type: ignore[no-untyped-call]
    transformer.cleanup_transforms = []  # they would drop leading blank lines, and shift the line numbers
    sources = (cell.source for cell in cells if cell.cell_type == "code")
    return {
        f"cell-{number}.py": transformer.transform_cell(
            "#" * source.startswith(_RUN_THEIR_BODY) + source
        ).encode()
        for number, source in enumerate(sources, 1)
    }
