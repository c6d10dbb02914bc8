"""Stage 1, `cluster`: which ops are expanded and gathered into clusters, and why the others are not."""
