import copy

import pytest

from explorer.graph import InputError
from explorer.kernels.json_diff import differences
from explorer.kernels.json_text import loads
from explorer.kernels.tbe import LAYOUTS, TbeGraph, TbeOptions, form_scopes, op_kernel
from explorer.readers.kernel_json.tbe import inspect_tbe, is_tbe, read_tbe
from explorer.readers.text import read_json
from tests.kernels.tbe_graphs import training_step
from tests.recordings import public_folder


def options_of(obj, file):
    if not (soc := obj.get("SocInfo")):
        return TbeOptions(layout="v0.5")
    device = int(inspect_tbe(obj, file).name.rpartition("_")[2])
    return TbeOptions(device_id=device, tune_mode=soc["autoTilingMode"], soc_version=soc["socVersion"])


def written_again(obj, file):
    """Through the graph, and for a fusion through the passes too."""
    view = TbeGraph(read_tbe(obj, file), options_of(obj, file))
    return form_scopes(view).kernel(1) if "fusion_op" in obj else op_kernel(view, 0)


def own_kernels(**options):
    view = training_step(**options)
    fusion = form_scopes(view)
    return [
        *map(fusion.kernel, fusion.scopes),
        *(op_kernel(view, n) for n in view.order if view.is_kernel(n)),
    ]


def public_files(pattern):
    files = sorted((public_folder() / "tbe").glob(pattern))
    assert files
    return files


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_request_is_written_again_from_its_graph(layout):
    for kernel in own_kernels(layout=layout, device_id=5, tune_mode="GA"):
        obj, file = loads(kernel.info_text), f"{kernel.name}.info"
        found = inspect_tbe(obj, file)
        assert (found.name, found.name_matches, found.input_bytes) == (kernel.name, True, kernel.input_bytes)
        assert written_again(obj, file).info_text == kernel.info_text


def test_an_edited_request_no_longer_matches_its_name():
    obj = loads(own_kernels()[0].info_text)
    obj["fusion_op"]["op_list"][0]["output_desc"][0]["shape"][0] += 1
    assert not inspect_tbe(obj, "edited.info").name_matches


def test_other_json_is_not_taken_for_tbe():
    assert not any(map(is_tbe, [None, [], {}, {"op_desc": [], "name": "x"}]))
    with pytest.raises(InputError):
        inspect_tbe({}, "other.json")


def test_an_input_that_nothing_makes_is_refused():
    obj = loads(own_kernels()[0].info_text)
    del obj["fusion_op"]["op_list"][0]
    with pytest.raises(InputError):
        read_tbe(obj, "cut.info")


def places(value):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in list(items):
        yield value, key
        yield from places(item)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("which", [1, 3])
def test_a_wrong_value_anywhere_is_an_input_error_or_harmless(layout, which):
    obj = loads(own_kernels(layout=layout)[which].info_text)
    blamed = set()
    for owner, key in list(places(obj)):
        original = owner[key]
        for wrong in (None, "?", [[]]):
            owner[key] = copy.deepcopy(wrong)
            try:
                read_tbe(obj, "bad.info")
                inspect_tbe(obj, "bad.info")
            except InputError as error:
                blamed.add(error.file)
        owner[key] = original
    assert blamed == {"bad.info"}


def test_every_real_name_is_recomputed():
    assert [
        file.name
        for file in public_files("*/*.info")
        if inspect_tbe(read_json(file), file).recomputed_name != file.stem
    ] == []


def test_every_real_fusion_is_written_again_byte_for_byte():
    for file in public_files("kernel_meta/te_fusion_*.info"):
        obj = read_json(file)
        kernel, found = written_again(obj, file), inspect_tbe(obj, file)
        assert kernel.info_text == file.read_text()
        assert (kernel.input_bytes, kernel.output_bytes) == (found.input_bytes, found.output_bytes)
        assert not any(t.logical_shape for op in read_tbe(obj, file).ops for t in (*op.inputs, *op.outputs))
        if (result := file.with_suffix(".json")).exists():
            assert len(read_json(result)["parameters"]) == len(kernel.input_bytes + kernel.output_bytes)


def test_real_single_ops_are_written_again_but_for_the_range_of_an_argmax():
    """MindSpore reshapes a pooling's argmax late and keeps its old range, which no tensor records."""
    for file in public_files("kernel_meta/[A-Z]*.info"):
        obj = read_json(file)
        paths = [each.path for each in differences(obj, written_again(obj, file).request)]
        assert all("range" in path or "kernel_name" in path for path in paths)
        assert bool(paths) == ("WithArgmax" in file.name)
