import hashlib
import json

import pytest

from explorer.graph import InputError
from explorer.kernels.tbe import BuildProcess, form_scopes, op_kernel
from explorer.readers.kernel_json.kernel_meta import read_kernel_meta
from tests.kernels.tbe_graphs import training_step
from tests.recordings import public_folder


def save(folder, kernel, *, binary=None, result=True):
    (folder / f"{kernel.name}.info").write_text(kernel.info_text)
    if result:
        (folder / f"{kernel.name}.json").write_text(
            json.dumps({"sha256": hashlib.sha256(b"elf").hexdigest()})
        )
    if binary:
        (folder / f"{kernel.name}.o").write_bytes(binary)


def test_the_files_decide_what_is_cached(tmp_path):
    fusion = form_scopes(training_step())
    good, failed, damaged = map(fusion.kernel, fusion.scopes)
    single = op_kernel(fusion.view, 0)
    save(tmp_path, good, binary=b"elf")
    save(tmp_path, failed, result=False)
    save(tmp_path, damaged, binary=b"other")
    save(tmp_path, single)
    (tmp_path / "Fused_Add_1.info").write_text('{"op_desc": []}')
    meta = read_kernel_meta(tmp_path)
    assert {entry.kernel.name: entry.state for entry in meta.entries} == {
        good.name: "loads",
        failed.name: "no-result",
        damaged.name: "damaged",
        single.name: "no-binary",
    }
    assert [entry.kernel.name for entry in meta.fusions_without_result] == [failed.name]
    build = BuildProcess(cache=meta.cached_names, tune_dump="").build(fusion)
    assert build.counts == {"cache-hit": 1, "compiled": 2}


def test_a_missing_empty_or_cut_folder_is_refused(tmp_path):
    for folder in (tmp_path / "absent", tmp_path):
        with pytest.raises(InputError):
            read_kernel_meta(folder)
    (tmp_path / "cut.info").write_text('{"fusion_op": {')
    with pytest.raises(InputError) as caught:
        read_kernel_meta(tmp_path)
    assert caught.value.file == tmp_path / "cut.info"


def test_no_real_fusion_with_a_split_left_a_result():
    meta = read_kernel_meta(public_folder() / "tbe" / "kernel_meta")
    splits = [entry for entry in meta.fusions if "Split" in entry.kernel.ops]
    assert {entry.state for entry in splits} == {"no-result"}
    assert len(meta.fusions) > len(meta.fusions_without_result) > len(splits)
