import pytest

torch = pytest.importorskip("torch")

from sonosynth.training.muon import Muon, orthogonalised  # noqa: E402


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_orthogonalising_keeps_the_singular_vectors_and_evens_the_values(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    core = left.T @ orthogonalised(left * torch.logspace(-1, 1, 8) @ right) @ right.T
    torch.testing.assert_close(core, torch.eye(8), atol=0.35, rtol=0)
    torch.testing.assert_close(core, core.diag().diag(), atol=1e-3, rtol=0)


def test_it_finds_a_known_linear_map():
    torch.manual_seed(0)
    truth, layer, inputs = torch.nn.Linear(6, 3), torch.nn.Linear(6, 3), torch.randn(64, 6)
    optimiser = Muon(layer, lr=0.02)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 300)
    for _ in range(300):
        optimiser.zero_grad()
        (layer(inputs) - truth(inputs).detach()).square().mean().backward()
        optimiser.step()
        schedule.step()
    torch.testing.assert_close(layer.state_dict(), truth.state_dict(), atol=0.01, rtol=0)
