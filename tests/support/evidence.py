"""A product and its readings, for testing the rules without a site."""

from datetime import UTC, datetime, timedelta

from qcdaemon.quality.limits import exact, limits_of
from qcdaemon.records.batches import Reading, Specification
from qcdaemon.records.spectra import Flag, Prediction

# A value on the crystal is then its percentage of the label.
PRODUCT = Specification("P", "Product", "iron", "100 mg/mL", "Fe", 1, ("94.0 %", "106.0 %"))
START = datetime(2026, 1, 1, tzinfo=UTC)


def readings(*samples, u=1.0):
    """Each sample is a list of values, or of flags that stand for a flagged spectrum."""
    spectra = [(number, item) for number, sample in enumerate(samples, 1) for item in sample]
    return [
        Reading(
            n,
            number,
            START + timedelta(minutes=n),
            Prediction(100, u, 0.1, (item,)) if isinstance(item, Flag) else Prediction(item, u, 0.1, ()),
        )
        for n, (number, item) in enumerate(spectra)
    ]


def aas(percent):
    return limits_of(PRODUCT).result(exact(percent), by_aas=True)
