"""The expander's recipes: each rewrites one op as an expression over basic ops."""

from explorer.fusion.cluster.recipes import activations, arithmetic, arrays, losses, normalisation, optimizers
from explorer.fusion.cluster.recipes.emitter import RECIPES, apply_recipe

__all__ = [
    "RECIPES",
    "activations",
    "apply_recipe",
    "arithmetic",
    "arrays",
    "losses",
    "normalisation",
    "optimizers",
]
