import pytest
import torch
from thinc.api import SGD, Adam, RAdam

from spacy_crf_ner.layers.optimize import apply_optimizer


@pytest.mark.parametrize("optimizer_class", [Adam, SGD, RAdam])
def test_optimizer_step_matches_thinc(optimizer_class):
    torch.manual_seed(0)
    optimizer, reference_optimizer = (
        optimizer_class(0.01, L2=0.1, grad_clip=2.0) for _ in range(2)
    )
    parameters = {(0, n): torch.nn.Parameter(torch.randn(n, 3)) for n in (1, 4)}
    expected = {key: x.detach().numpy().copy() for key, x in parameters.items()}
    for scale in 0.1, 5.0, 1.0, 0.3:
        # One parameter skips the first step, like an embedding added during training.
        active = {key: x for key, x in parameters.items() if key[1] > 1 or scale != 0.1}
        for key, weights in active.items():
            weights.grad = scale * torch.randn_like(weights)
            gradient = weights.grad.numpy().copy()
            expected[key], _ = reference_optimizer(
                key, expected[key], gradient, lr_scale=2.0
            )
        apply_optimizer(optimizer, active, 2.0)
    for key, weights in parameters.items():
        assert weights.detach().numpy() == pytest.approx(expected[key], abs=2e-4)


def make_sparse_gradient(weights, rows):
    gradient = torch.zeros_like(weights)
    gradient[rows] = torch.randn(len(rows), weights.shape[1])
    return gradient.to_sparse(1)


@pytest.mark.parametrize("optimizer_class, tolerance", [(Adam, 0.1), (SGD, 1e-5)])
def test_sparse_updates_add_up_to_the_dense_ones(optimizer_class, tolerance):
    torch.manual_seed(0)
    optimizer, initial = optimizer_class(0.01, L2=0.1), torch.randn(30, 4)
    sparse, dense = (torch.nn.Parameter(initial.clone()) for _ in range(2))
    for step in range(240):
        # Row 29 only decays. The last steps let the dense momentum take full effect.
        rows = [0, 1 + step % 28] if 100 <= step < 200 else []
        sparse.grad = make_sparse_gradient(sparse, rows)
        dense.grad = sparse.grad.to_dense()
        apply_optimizer(optimizer, {(0, "sparse"): sparse, (0, "dense"): dense}, 1.0)
    assert (sparse - dense).norm() <= tolerance * (dense - initial).norm()
    torch.testing.assert_close(sparse[29], dense[29], rtol=1e-3, atol=0)
