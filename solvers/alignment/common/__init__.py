"""What the alignment methods share: input checks, optimal transport, Laplacian eigenmaps and out-of-sample maps."""
