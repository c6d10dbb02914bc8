"""The TBE backend of MindSpore v0.5 and v1.3 on Ascend: fusion scopes, kernel requests and their build."""

from explorer.kernels.tbe.build import BuildProcess, Compiler, SimulatedCompiler
from explorer.kernels.tbe.fusion_json import fusion_kernel
from explorer.kernels.tbe.kernel import TbeKernel, name_differences
from explorer.kernels.tbe.op_json import REQUEST_KINDS, op_kernel
from explorer.kernels.tbe.options import TUNE_MODES, TbeOptions
from explorer.kernels.tbe.outcomes import Build, ScopeBuild
from explorer.kernels.tbe.refusals import Refusal
from explorer.kernels.tbe.registry import LAYOUTS
from explorer.kernels.tbe.scopes import form_scopes
from explorer.kernels.tbe.steps import BufferFusion, Drop, Match
from explorer.kernels.tbe.view import TbeGraph

__all__ = [
    "LAYOUTS",
    "REQUEST_KINDS",
    "TUNE_MODES",
    "BufferFusion",
    "Build",
    "BuildProcess",
    "Compiler",
    "Drop",
    "Match",
    "Refusal",
    "ScopeBuild",
    "SimulatedCompiler",
    "TbeGraph",
    "TbeKernel",
    "TbeOptions",
    "form_scopes",
    "fusion_kernel",
    "name_differences",
    "op_kernel",
]
