"""The paper's protocol, against scikit-learn and ikpls, in one run: python -m benchmarks.validation

All three do the same work on 158 × 1,868 simulated spectra, on one thread: a fit, leave-one-out and leave-20%-out, then
the same again for each of ten permutations, with PLS and the kernel model refitted in every fold. The peers use
KernelRidge. It runs with the kernel that the `paper` recipe chooses, and with a narrower one.
"""

import time
from dataclasses import replace
from functools import partial

import numpy as np
from ikpls.numpy import PLS
from sklearn.cross_decomposition import PLSRegression
from sklearn.kernel_ridge import KernelRidge
from threadpoolctl import threadpool_limits

from qcdaemon.calibration import protocol
from qcdaemon.calibration.fitting import fit_recipe
from qcdaemon.calibration.folds import Prepared, out_of_fold
from qcdaemon.calibration.library import gather
from qcdaemon.calibration.recipe import load_recipe
from qcdaemon.chemometrics.metrics import r_squared
from qcdaemon.chemometrics.preprocessing import snv
from qcdaemon.chemometrics.splitting import permuted_rows
from qcdaemon.demo.simulator import Simulator

PERMUTATIONS = 10


def ours(method, data):
    prepared = Prepared(data, method)
    (row,) = protocol.by_components(prepared, method, [method.components])
    for train in protocol.schemes(data):
        protocol.permuted(prepared, method, train, PERMUTATIONS)
    return row.leave_one_out.r2


def scikit_learn(x, y, train, components):
    return PLSRegression(components, scale=False).fit(x[train], y[train]).transform(x)


def ikpls(x, y, train, components):
    pls = PLS(algorithm=1, center_X=True, center_Y=True, scale_X=False, scale_Y=False)
    pls.fit(x[train], y[train], components)
    return (x - pls.X_mean) @ pls.R


def peer(scores_by, method, data):
    x, found = snv(data.raw)[0], []
    for y in (data.y, *data.y[permuted_rows(data.groups, PERMUTATIONS)]):
        for folds in protocol.schemes(data):
            predicted = []
            for train in folds:
                scores, mean = scores_by(x, np.log10(y), train, method.components), np.log10(y)[train].mean()
                scores = scores / scores[train].std(axis=0)
                ridge = KernelRidge(alpha=1 / method.gamma, kernel="rbf", gamma=0.5 / method.sigma**2)
                predicted.append(10 ** (ridge.fit(scores[train], np.log10(y)[train] - mean).predict(scores) + mean))
            found.append(r_squared(y, out_of_fold(np.array(predicted), folds)))
    return found[1]


def timed(work, repeats=2):
    runs = []
    for _ in range(repeats):
        started = time.perf_counter()
        runs.append((work(), time.perf_counter() - started))
    return min(runs, key=lambda run: run[1])


def main():
    spectra, standards = Simulator(500).calibration_set(158)
    data = gather(spectra[::3], standards).training()
    with threadpool_limits(1):
        chosen = fit_recipe(load_recipe("paper"), data).pipelines[0].method
        for method in (chosen, replace(chosen, sigma=8, gamma=1e3)):
            q2, own = timed(partial(ours, method, data))
            print(f"{method}\n  qcdaemon: {own:.2f} s, leave-one-out Q² {q2:.5f}")
            for scores_by in (scikit_learn, ikpls):
                q2, seconds = timed(partial(peer, scores_by, method, data))
                print(f"  {scores_by.__name__}: {seconds:.2f} s, Q² {q2:.5f}; {seconds / own:.1f} times as long")


if __name__ == "__main__":
    main()
