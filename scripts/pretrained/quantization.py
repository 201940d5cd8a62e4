"""Compresses embeddings by PCA and product quantization."""

import torch
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2
from scipy.spatial import KDTree

_K_MEANS_SAMPLE_SIZE = 30_000


def quantize_vectors(
    vectors: torch.Tensor, subvector_count: int, subvector_width: int
) -> tuple[NDArray, NDArray]:
    """Apply PCA, L2 normalization and product quantization to the rows of `vectors`.

    Returns:
        The codes, with shape (rows, subvector_count), and the codebooks, with shape
        (subvector_count, 256, subvector_width).
    """
    vectors = torch.nn.functional.normalize(vectors)
    vectors = vectors - vectors.mean(dim=0)
    axes = torch.linalg.eigh(vectors.T @ vectors).eigenvectors.flip(1)
    width = subvector_count * subvector_width
    vectors = torch.nn.functional.normalize(vectors @ axes[:, :width])
    # Interleaving the principal components balances the variance of the subvectors.
    subvectors = vectors.unflatten(1, (subvector_width, subvector_count))
    subvectors = subvectors.permute(2, 0, 1).contiguous()
    codes, codebooks = zip(*map(_run_k_means, subvectors), strict=True)
    return torch.stack(codes, dim=1).byte().numpy(), torch.stack(codebooks).numpy()


def _run_k_means(points: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the index of each point's nearest centroid, and the 256 centroids."""
    sample = points[torch.randperm(len(points))[:_K_MEANS_SAMPLE_SIZE]].numpy()
    centroids, _ = kmeans2(sample, sample[:256], iter=12, minit="matrix")
    return torch.from_numpy(KDTree(centroids).query(points)[1]), torch.from_numpy(
        centroids
    )
