"""Iron assay by ATR-FTIR for a pharmaceutical QC lab. These names are the interface for notebooks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qcdaemon.calibration.qcal import load_calibration
    from qcdaemon.estimators import SNV, PLSLSSVMRegressor
    from qcdaemon.formats.spectra import read_spectra
    from qcdaemon.records.errors import Refusal

__all__ = ["SNV", "PLSLSSVMRegressor", "Refusal", "load_calibration", "read_spectra"]
_HOMES = {
    "SNV": "estimators",
    "PLSLSSVMRegressor": "estimators",
    "Refusal": "records.errors",
    "load_calibration": "calibration.qcal",
    "read_spectra": "formats.spectra",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the commands do not wait for scikit-learn."""
    if name not in _HOMES:
        raise AttributeError(f"module 'qcdaemon' has no attribute {name!r}")
    return getattr(import_module(f"qcdaemon.{_HOMES[name]}"), name)
