"""Changes to the user's code that remove a boundary between kernels. The user's files are never edited.

Each rewrite has a file of its own, which finds its places in a graph and says what MindSpore compiles
once they are rewritten. `offers.py` tries them on the user's model. `tests/analysis/test_rewrites.py`
holds each against the real compiler: the values must stay, and the kernels must be the predicted ones.
"""

from explorer.analysis.rewrites.offers import Offer, best_offers, offers_for

__all__ = ["Offer", "best_offers", "offers_for"]
