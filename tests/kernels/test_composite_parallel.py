from dataclasses import replace

from explorer.fusion.kernel import kernel_of
from explorer.fusion.parallel.cost import Estimate
from explorer.fusion.parallel.reasons import NoPartnerLeft
from explorer.fusion.parallel.search import Window
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.graph import Graph, Model
from explorer.kernels.composite import composite_files, parallel_json
from explorer.kernels.composite.names import NameMatches, check_name
from explorer.kernels.json_text import loads
from explorer.readers.kernel_json.composite import read_composite
from tests.fusion.parallel_graphs import Net
from tests.recordings import public_folder


def two_heads():
    net = Net()
    trunk = net.trunk()
    return net.fuse(net.kernel("last", net.kernel("a", trunk, size=8), net.kernel("b", trunk, size=4096)))


def test_a_pack_is_one_kernel_with_a_part_for_each_member():
    fusion = two_heads()
    parallel = fusion.parallel()
    kernel = parallel_json(parallel.packed[0], parallel, fusion)
    assert kernel.name == f"Fused_b_a_parallel_{kernel.hash}"
    assert kernel.json["parallel_fusion"] == {
        "core_num": [4, 1],
        "fusion_type": "block_fusion",
        "sub_graph": [["output_0_1"], ["output_0_3"]],
        "type_info": [],
    }
    assert [bool(op["attr"]) for op in kernel.json["op_desc"]] == [False, False, False, True]
    assert (kernel.input_bytes, kernel.output_bytes) == ((4096,), (16384, 32))
    assert check_name(loads(kernel.text)) == NameMatches("C")


def test_a_pack_replaces_its_members_files():
    fusion = two_heads()
    files = composite_files(fusion, fusion.parallel())
    assert [each.name.rpartition("_")[0] for each in files] == ["Fused_last", "Fused_b_a_parallel"]


def test_public_packs_are_laid_out_as_ours():
    """They are older than today's cost model, so the members and their blocks are taken from the file."""
    paths = list((public_folder() / "akg-info").glob("*_parallel_*.info"))
    assert paths
    for path in paths:
        real = loads(path.read_text())
        body = read_composite(real).body
        nodes = [part(body, names).as_node(names[0]) for names in real["parallel_fusion"]["sub_graph"]]
        fusion = fuse(Model.of_clusters("parts", nodes), Settings.of("gpu"))
        whole = [(replace(split, areas=split.areas[:1]), split.areas[0]) for split in fusion.splits]
        kernels = {node: kernel_of(*each) for node, each in zip(nodes, whole, strict=True)}
        estimate = Estimate(real["parallel_fusion"]["core_num"], 1, "block_fusion", None)
        window = Window(tuple(nodes), estimate, None, NoPartnerLeft())
        ours = parallel_json(window, replace(fusion.parallel(), kernels=kernels), fusion).json
        assert layout(ours) == layout(real)


def layout(kernel):
    marked = [
        any(attr["name"] == "parallel_fusion_type" for attr in op["attr"] or ()) for op in kernel["op_desc"]
    ]
    ops = [op["name"] for op in kernel["op_desc"]]
    return kernel["parallel_fusion"], kernel["output_desc"], kernel["input_desc"], ops, marked


def part(body, names):
    outputs = tuple(tensor for tensor in body.outputs if tensor.name in names)
    needed, ops = set(outputs), []
    for op in reversed(body.ops):
        if not needed.isdisjoint(op.outputs):
            needed.update(op.inputs)
            ops.insert(0, op)
    ops = [
        replace(op, attrs={k: v for k, v in op.attrs.items() if k != "parallel_fusion_type"}) for op in ops
    ]
    return Graph("part", tuple(tensor for tensor in body.inputs if tensor in needed), tuple(ops), outputs)
