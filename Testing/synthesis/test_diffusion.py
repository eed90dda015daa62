import math

import numpy as np
import pytest
from scipy import stats

from sonosynth.errors import InputError

torch = pytest.importorskip("torch")

from sonosynth.synthesis.diffusion import Chain, Diffusion  # noqa: E402

MEAN, DEVIATION = 0.2, 0.15


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def ideal_denoiser(diffusion, variance_value=0.0, deviation=DEVIATION):
    """The best there can be for pixels drawn from one Gaussian."""

    def denoise(noisy, timesteps):
        signal = diffusion.chain.signal[timesteps].view(-1, 1, 1, 1)
        gain = signal.sqrt() * deviation**2 / (signal * deviation**2 + 1 - signal)
        image = MEAN + gain * (noisy - signal.sqrt() * MEAN)
        noise = (noisy - signal.sqrt() * image) / (1 - signal).sqrt()
        return torch.cat([noise if diffusion.predicts == "noise" else image, torch.full_like(image, variance_value)], 1)

    return denoise


def test_the_schedule_is_the_cosine_with_beta_capped():
    chain = Diffusion().chain
    level = np.cos(np.pi / 2 * (np.arange(1000) / 1000 + 0.008) / 1.008) ** 2
    assert np.allclose(chain.signal[:-1], level[1:] / level[0], rtol=1e-9, atol=0)
    assert chain.most_log_variance[-1].exp().item() == pytest.approx(0.999)


@pytest.mark.parametrize("count", [2, 7, 250, 750, 1000])
def test_a_step_back_in_a_respaced_chain_follows_bayes_rule(count):
    diffusion = Diffusion()
    kept = diffusion.timesteps(count)
    assert (len(kept.unique()), kept[0], kept[-1]) == (count, 0, 999)
    signal = diffusion.chain.signal[kept]
    chain, before, kept_share = Chain.through(signal), signal[:-1], signal[1:] / signal[:-1]
    variance = 1 / (1 / (1 - before) + kept_share / (1 - kept_share))
    torch.testing.assert_close(chain.least_log_variance[1:], variance.log())
    torch.testing.assert_close(chain.image_weight[1:], variance * before.sqrt() / (1 - before))
    torch.testing.assert_close(chain.noisy_weight[1:], variance * kept_share.sqrt() / (1 - kept_share))


@pytest.mark.parametrize(("predicts", "steps", "stochastic"), [
    ("noise", 250, True), ("noise", 1000, True), ("image", 333, True), ("image", 250, False), ("noise", 250, False),
])  # fmt: skip
def test_sampling_with_the_ideal_denoiser_gives_the_data_s_distribution(predicts, steps, stochastic):
    diffusion = Diffusion(predicts=predicts)
    drawn = diffusion.sample(ideal_denoiser(diffusion), torch.randn(2, 1, 64, 64), steps, stochastic=stochastic)
    assert drawn.mean().item() == pytest.approx(MEAN, abs=0.01)
    assert drawn.std().item() == pytest.approx(DEVIATION, rel=0.05)


def test_the_learned_variance_sets_the_noise_of_a_step():
    diffusion = Diffusion(predicts="image")
    narrow, wide = (
        diffusion.sample(ideal_denoiser(diffusion, value), torch.randn(1, 1, 64, 64), 20).std() for value in (-1, 1)
    )
    assert narrow < 0.9 * DEVIATION < wide


@pytest.mark.parametrize("steps", [1, 2, 4])
def test_any_number_of_steps_finds_the_only_image_and_reports_each(steps):
    diffusion, done = Diffusion(predicts="image"), []
    denoiser = ideal_denoiser(diffusion, deviation=0)
    drawn = diffusion.sample(denoiser, torch.randn(1, 1, 4, 4), steps, on_step=lambda *step: done.append(step))
    assert torch.allclose(drawn, torch.tensor(MEAN))
    assert done == [(step + 1, steps) for step in range(steps)]


def test_a_seed_repeats_a_sample():
    diffusion, start = Diffusion(), torch.randn(1, 1, 4, 4)
    first, again, other = (
        diffusion.sample(ideal_denoiser(diffusion), start, 10, torch.Generator().manual_seed(seed))
        for seed in (1, 1, 2)
    )
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


@pytest.mark.parametrize("steps", [0, 1001])
def test_impossible_step_counts_are_refused(steps):
    with pytest.raises(InputError, match="from 1 to 1000"):
        Diffusion().timesteps(steps)


def test_the_variational_term_is_the_kl_divergence_in_bits():
    diffusion, timesteps = Diffusion(), torch.tensor([1, 30, 500, 999])
    image, noisy, estimate, value = torch.rand(4, 4, 1, 3, 3) * 2 - 1
    chain, normal = diffusion.chain, torch.distributions.Normal
    least, most = (each[timesteps].view(-1, 1, 1, 1) for each in (chain.least_log_variance, chain.most_log_variance))
    true = normal(chain.mean(image, noisy, timesteps), (least / 2).exp())
    learned = normal(
        chain.mean(estimate, noisy, timesteps), (torch.lerp(least, most, (value.double() + 1) / 2) / 2).exp()
    )
    expected = torch.distributions.kl_divergence(true, learned) / math.log(2)
    found = diffusion.variational_bits(image, noisy, timesteps, estimate, value)
    torch.testing.assert_close(found, expected.float(), rtol=1e-3, atol=1e-6)


def test_at_the_last_step_it_is_the_cost_of_the_grey_level():
    diffusion = Diffusion()
    levels = torch.linspace(-1, 1, 256).view(1, 1, 16, 16)
    deviation = (diffusion.chain.most_log_variance[0] / 2).exp().item()
    for mean in (-1.0, 0.3, 1.0):
        estimate = torch.full_like(levels, mean)
        chances = 2 ** -diffusion.variational_bits(levels, levels, torch.tensor([0]), estimate, torch.ones_like(levels))
        edges = np.r_[-np.inf, np.linspace(-1, 1, 511)[1::2], np.inf]
        assert np.allclose(chances.flatten(), np.diff(stats.norm.cdf(edges, mean, deviation)), atol=1e-4)


@pytest.mark.parametrize("predicts", ["noise", "image"])
def test_a_perfect_denoiser_has_no_loss(predicts):
    diffusion = Diffusion(predicts=predicts)
    denoiser = ideal_denoiser(diffusion, variance_value=-1, deviation=0)
    losses = diffusion.losses(denoiser, torch.full((3, 1, 8, 8), MEAN), torch.tensor([5, 400, 998]))
    assert max(losses.values()) < 1e-9


def test_the_variational_term_has_the_paper_s_weight_and_trains_only_the_variance():
    diffusion, output = Diffusion(predicts="image"), torch.zeros(1, 2, 4, 4, requires_grad=True)
    loss = diffusion.losses(lambda *_: output, torch.zeros(1, 1, 4, 4), torch.tensor([1]))["kl"]
    ratio = ((diffusion.chain.most_log_variance[1] - diffusion.chain.least_log_variance[1]) / 2).exp().item()
    assert loss.item() == pytest.approx(0.001 * (math.log(ratio) + 1 / ratio - 1) / 2 / math.log(2), rel=1e-3)
    diffusion.losses(lambda *_: output, torch.rand(1, 1, 4, 4), torch.tensor([1]))["kl"].backward()
    assert not output.grad[:, 0].any()
    assert output.grad[:, 1].all()
