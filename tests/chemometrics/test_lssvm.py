import numpy as np

from qcdaemon.chemometrics.lssvm import fit_lssvm


def test_the_lssvm_equals_a_direct_solve_of_the_bordered_system():
    rng = np.random.default_rng(0)
    x, new, y = rng.normal(size=(60, 3)), rng.normal(size=(9, 3)), rng.normal(5, 1, 60)

    def kernel(a):
        return np.exp(-((a[:, None] - x) ** 2).sum(axis=2) / (2 * 1.7**2))

    system = np.block([[np.zeros((1, 1)), np.ones((1, 60))], [np.ones((60, 1)), kernel(x) + np.eye(60) / 300]])
    bias, *alpha = np.linalg.solve(system, [0, *y])
    assert np.allclose(
        fit_lssvm(x, y, np.full(3, 1.7), 300).predict(new), kernel(new) @ alpha + bias, rtol=0, atol=1e-9
    )
