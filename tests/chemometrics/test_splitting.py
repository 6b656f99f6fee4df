import numpy as np
import pytest

from qcdaemon.chemometrics.preprocessing import snv
from qcdaemon.chemometrics.splitting import k_folds, kennard_stone, permuted_rows
from tests.support.sets import matrix, oracle


@pytest.mark.parametrize(("name", "key"), [("gasoline", "gasoline"), ("octane", "octane_outliers")])
def test_kennard_stone_gives_rs_order(data, name, key):
    x, expected = matrix(data, name)[1], oracle(data, "kenstone_snv")["selections"][key]
    for form, spectra in (("raw", x), ("snv", snv(x)[0])):
        order = [row + 1 for row in kennard_stone(spectra, expected["k"])]
        assert (set(order[:2]), order[2:]) == (set(expected[form][:2]), expected[form][2:])


def test_folds_and_permutations_keep_groups_whole():
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.arange(23).repeat(3))
    train = k_folds(groups, rng.normal(size=69), 5)
    assert ((~train).sum(axis=0) == 1).all()
    assert all(not set(groups[rows]) & set(groups[~rows]) for rows in train)
    for rows in permuted_rows(groups, 5):
        assert len(set(zip(groups, groups[rows], strict=True))) == len(set(groups[rows])) == 23
