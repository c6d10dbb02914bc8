"""Stage 5, `combine`: kernels that do not depend on each other, packed into one launch."""
