"""The models. Each projects a spectrum onto a few scores, from which a line or an LS-SVM predicts."""

from collections.abc import Callable
from dataclasses import dataclass

from qcdaemon.chemometrics.pls import fit_pls
from qcdaemon.records.spectra import Array


@dataclass(frozen=True)
class Model:
    title: str
    # From centred spectra (n, p), responses (n, m) with the analyte first, and a count: the rotations (p, a).
    project: Callable[[Array, Array, int], Array]
    kernel: bool = False


def latent_variables(x: Array, y: Array, count: int) -> Array:
    return fit_pls(x, y, count).rotations


MODELS = {
    "pls-lssvm": Model("PLS-LS-SVM", latent_variables, kernel=True),
    "pls": Model("PLS", latent_variables),
}
