import keras
import numpy as np
import pytest
from scipy.linalg import polar

from llrcore.model.optimizers import adam, make_optimizer, orthogonalise
from llrcore.model.spec import TrainingSchedule
from llrcore.model.weights import WeightBank


@pytest.mark.parametrize("shape", [(96, 16), (64, 32), (12, 16), (4, 19)])
@pytest.mark.parametrize("scale", [1e-8, 1e4])
def test_orthogonalising_gives_the_polar_factor(shape, scale):
    matrix = np.random.default_rng(0).normal(0, scale, shape).astype("float32")
    np.testing.assert_allclose(orthogonalise(matrix), polar(matrix)[0], atol=5e-3)


def test_directions_without_a_gradient_get_no_step():
    assert not np.any(orthogonalise(np.zeros((6, 4), "float32")))
    line = np.outer([1, 2, 2, 0, 0], [0, 3, 4]).astype("float32")
    np.testing.assert_allclose(orthogonalise(line), line / 15, atol=1e-3)


def test_muon_takes_adams_steps_for_gains_and_biases_and_orthogonal_ones_for_kernels():
    bank, rng = WeightBank(), np.random.default_rng(0)
    bank.reserve((2, 2, 4, 3), gain=1)
    schedule = TrainingSchedule(
        steps=10, batch_size=1, learning_rate=0.1, warmup_fraction=0, round_steps=1, optimizer="muon"
    )
    gradients = rng.normal(size=(3, 54)).astype("float32")

    def path(optimizer):
        vector = keras.Variable(np.zeros(54, "float32"))
        return np.array([(optimizer.apply([one.copy()], [vector]), vector.numpy())[1] for one in gradients])

    muon = path(make_optimizer(schedule, bank))
    np.testing.assert_allclose(muon[:, 48:], path(adam(schedule))[:, 48:], atol=1e-6)
    first = muon[0, :48].reshape(16, 3) / (-0.1 * 0.2 * np.sqrt(16))
    np.testing.assert_allclose(first, polar(gradients[0, :48].reshape(16, 3))[0], atol=1e-3)
