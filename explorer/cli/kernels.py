"""`kernels` writes a run's kernel JSON; `inspect` checks kernel JSON that exists."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

from explorer.analysis.export import check_writable, write_file
from explorer.cli.options import Choice, force_option, json_option, paths_argument, settings_options
from explorer.cli.output import print_json, print_run, print_table, run_json, say
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted
from explorer.graph import ExplorerError
from explorer.kernels.composite import composite_files
from explorer.kernels.composite.names import NameMatches, NoHashInName, check_name, io_bytes
from explorer.kernels.tbe import LAYOUTS, TbeGraph, TbeKernel, TbeOptions, fusion_kernel
from explorer.kernels.tbe.registry import Layout
from explorer.readers.kernel_json.composite import read_composite
from explorer.readers.kernel_json.kernel_meta import read_kernel_meta
from explorer.readers.kernel_json.tbe import inspect_tbe, is_tbe
from explorer.readers.runs.kernel_files import KernelFile, find_kernel_files
from explorer.widgets.progress_bar import progress_bar

_NAME_START, _NAME_END = 100, 40
"""How much of a long name a file's name keeps. The end holds the hash."""

Sizes = Sequence[int | None]


class _File(NamedTuple):
    name: str
    text: str
    input_bytes: Sizes
    output_bytes: Sizes
    doubts: list[str]


@click.command()
@paths_argument
@click.option("--out", required=True, metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--format",
    "kind",
    type=click.Choice(["composite", "tbe"]),
    default="composite",
    show_default=True,
    help="tbe writes each kernel as a fusion scope of the TBE backend.",
)
@click.option("--layout", type=click.Choice(LAYOUTS), help="The layout of TBE JSON. Default: v1.3.")
@settings_options
@force_option
@json_option
def kernels(
    paths: tuple[str, ...],
    out: Path,
    kind: str,
    layout: Layout | None,
    choice: Choice,
    force: bool,
    as_json: bool,
) -> None:
    """Write the JSON file of each distinct kernel, as MindSpore would."""
    if layout and kind != "tbe":
        raise ExplorerError("--layout applies to TBE JSON only; add --format tbe.")
    if str(out) == "-":
        raise ExplorerError("There is a file for each kernel, so --out takes a folder, not standard output.")
    fusion = choice.fuse(paths)
    files, problems = _tbe_files(fusion, layout or "v1.3") if kind == "tbe" else _composite_files(fusion)
    targets = {out / file_name(each.name): each for each in files}
    for path in targets:
        check_writable(path, overwrite=force)
    for path, each in targets.items():
        write_file(path, each.text, overwrite=force)
    if as_json:
        written = [_file_json(path, each) for path, each in targets.items()]
        print_json({**run_json(fusion), "kernels": written, "problems": problems})
        return
    print_run(fusion)
    if files:
        rows = (
            (path.name, _total(each.input_bytes), _total(each.output_bytes)) for path, each in targets.items()
        )
        print_table(("file", "bytes in", "bytes out"), rows)
    for problem in problems:
        say(problem, "yellow")
    if doubted := [each for each in files if each.doubts]:
        say(f"{len(doubted):,} of {counted(len(files), 'name')} may differ from MindSpore's:", "yellow")
        for doubt in dict.fromkeys(doubt for each in doubted for doubt in each.doubts):
            say(f"  {doubt}", "yellow")
    say(f"Wrote {counted(len(files), 'file')} to {out}." if files else "There is no kernel to write.")


def file_name(kernel: str) -> str:
    """A kernel's name comes from the input, so it may hold anything."""
    safe = re.sub(r"^[.-]|[^A-Za-z0-9_.-]", "_", kernel)
    if len(safe) > _NAME_START + _NAME_END:
        safe = f"{safe[:_NAME_START]}_more_{safe[-_NAME_END:]}"
    return f"{safe}.info"


def _composite_files(fusion: Fusion) -> tuple[list[_File], list[str]]:
    parallel = fusion.parallel()
    files = [
        _File(each.name, each.text, each.input_bytes, each.output_bytes, list(map(str, each.doubts)))
        for each in composite_files(fusion, parallel)
    ]
    return files, [f"Parallel fusion has a fault: {defect}." for defect in parallel.defects.values()]


def _tbe_files(fusion: Fusion, layout: Layout) -> tuple[list[_File], list[str]]:
    options = TbeOptions(layout=layout)
    views = {split: TbeGraph(split.graph, options) for split in fusion.splits}
    files: dict[str, _File] = {}
    problems = []
    for scope, kernel in enumerate(fusion.kernels):
        made = fusion_kernel(views[kernel.split], kernel.area.ops, scope_id=scope)
        if not isinstance(made, TbeKernel):
            problems.append(f"{kernel.node.name} is not written: {made}.")
        elif made.name not in files:
            doubts = [
                f"{op_type} has no TBE registration, so a generic one stood in" for op_type in made.generic
            ]
            files[made.name] = _File(made.name, made.info_text, made.input_bytes, made.output_bytes, doubts)
    return list(files.values()), problems


def _file_json(path: Path, file: _File) -> dict[str, Any]:
    return {
        "name": file.name,
        "file": str(path),
        "input_bytes": file.input_bytes,
        "output_bytes": file.output_bytes,
        "illustrative": bool(file.doubts),
        "doubts": file.doubts,
    }


class _Inspected(NamedTuple):
    name: str
    file: str
    kind: str
    ops: int
    name_matches: bool | None
    """None if the name holds no hash."""
    verdict: str
    input_bytes: Sizes
    output_bytes: Sizes


@click.command()
@paths_argument
@json_option
def inspect(paths: tuple[str, ...], as_json: bool) -> None:
    """Recompute the names and sizes of existing kernel JSON, composite or TBE."""
    with progress_bar() as progress, find_kernel_files(*paths, progress=progress) as files:
        found = [_inspected_tbe(file) if is_tbe(file.json) else _inspected_composite(file) for file in files]
        unbuilt = _fusions_without_result(files, paths)
    if as_json:
        print_json({"kernels": [each._asdict() for each in found], "fusions_without_result": unbuilt})
        return
    print_table(
        ("kernel", "kind", "ops", "bytes in", "bytes out", "verdict"),
        ((k.name, k.kind, k.ops, _total(k.input_bytes), _total(k.output_bytes), k.verdict) for k in found),
    )
    say(f"Names that match: {sum(bool(each.name_matches) for each in found):,} of {len(found):,}.", "bold")
    if unbuilt:
        say(f"{counted(len(unbuilt), 'fusion')} left no result, so the ops were built one by one:", "yellow")
        for name in unbuilt:
            say(f"  {name}")


def _inspected_composite(file: KernelFile) -> _Inspected:
    node = read_composite(file.json, file.path)
    assert node.body is not None
    check = check_name(file.json)
    matches = None if isinstance(check, NoHashInName) else isinstance(check, NameMatches)
    kind = "composite" if "op_desc" in file.json else "lone op"
    return _Inspected(
        node.name, file.shown, kind, len(node.body.ops), matches, str(check), *io_bytes(file.json)
    )


def _inspected_tbe(file: KernelFile) -> _Inspected:
    tbe = inspect_tbe(file.json, file.path)
    return _Inspected(
        name=tbe.name,
        file=file.shown,
        kind=f"TBE {tbe.layout} {'fusion' if tbe.is_fusion else 'op'}",
        ops=len(tbe.ops),
        name_matches=tbe.name_matches,
        verdict="the name matches" if tbe.name_matches else f"the content is that of {tbe.recomputed_name}",
        input_bytes=tbe.input_bytes,
        output_bytes=tbe.output_bytes,
    )


def _fusions_without_result(files: Sequence[KernelFile], paths: Sequence[str]) -> list[str]:
    """In the folders that a compiler has worked in. One with requests alone says nothing of results."""
    named = set(map(Path, paths))
    requests = [each.path for each in files if is_tbe(each.json) and each.path.suffix == ".info"]
    folders = dict.fromkeys(path.parent for path in requests if path not in named)
    caches = [
        read_kernel_meta(each) for each in folders if each.name == "kernel_meta" or any(each.glob("*.json"))
    ]
    return [entry.kernel.name for cache in caches for entry in cache.fusions_without_result]


def _total(sizes: Sizes) -> int | None:
    return None if None in sizes else sum(filter(None, sizes))
