"""The spectra and standards that a calibration is built from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import PurePath

import numpy as np

from qcdaemon.calibration.acquisition import EDGE_POINTS, Acquisition, common_axis, on_axis, usual_acquisition
from qcdaemon.calibration.pipeline import Training
from qcdaemon.formats.opus import without_counter
from qcdaemon.formats.standards import UnusedRow
from qcdaemon.records.calibrations import Standard
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import Array, Mask, Spectrum, id_key
from qcdaemon.records.words import some

MIN_GROUPS = 10
MAX_SPECTRA = 5000
SIMULATED = "(simulated)"  # ends the instrument's name in every file that the simulator writes


@dataclass(frozen=True, eq=False)
class Library:
    """One row for each spectrum."""

    axis: Array
    raw: Array
    standards: tuple[Standard, ...]
    measurements: tuple[str, ...]  # empty where the file recorded none
    acquisition: Acquisition
    simulated: bool
    left_out: tuple[str, ...]

    def rows(self, split: str) -> Mask:
        return np.array([standard.split == split for standard in self.standards])

    def training(self) -> Training:
        chosen = [standard for standard in self.standards if standard.split == "train"]
        known = np.array([(standard.value, *standard.constituents) for standard in chosen])
        groups = np.unique([standard.group for standard in chosen], return_inverse=True)[1]
        return Training(self.axis, self.raw[self.rows("train")], known, groups)

    def take(self, rows: Mask) -> "Library":
        standards = tuple(compress(self.standards, rows))
        return replace(
            self, raw=self.raw[rows], standards=standards, measurements=tuple(compress(self.measurements, rows))
        )

    def without(self, training_rows: Mask, cause: str) -> "Library":
        """These are listed with all else that was left out."""
        kept = np.ones(len(self.raw), dtype=bool)
        kept[self.rows("train")] = ~training_rows
        notes = [f"{standard.sample_id}: {cause}" for standard in compress(self.standards, ~kept)]
        return replace(self.take(kept), left_out=(*self.left_out, *dict.fromkeys(notes)))

    def joined(self, later: "Library") -> "Library":
        """On the same axis. New spectra are then to be measured as the later ones were."""
        return replace(
            later,
            raw=np.vstack([self.raw, later.raw]),
            standards=self.standards + later.standards,
            measurements=self.measurements + later.measurements,
            simulated=self.simulated or later.simulated,
            left_out=self.left_out + later.left_out,
        )

    def with_test_groups(self, groups: set[str]) -> "Library":
        moved = (replace(s, split="test") if s.split == "train" and s.group in groups else s for s in self.standards)
        return replace(self, standards=tuple(moved))


def gather(
    spectra: Sequence[Spectrum],
    standards: Sequence[Standard],
    unused: Sequence[UnusedRow] = (),
    like: Library | None = None,
) -> Library:
    """Pair spectra with standards. Whatever cannot be used is listed, never dropped silently.

    Spectra that are to join another library must be `like` its own, but for their number of scans.
    """
    _require_groups_apart(standards)
    by_id = {id_key(standard.sample_id): standard for standard in standards}
    listed = by_id.keys() | {id_key(row.sample_id) for row in unused}
    spectra = with_listed_names(spectra, listed)
    pairs = [(s, by_id[id_key(s.sample_id)]) for s in spectra if id_key(s.sample_id) in by_id]
    pairs.sort(key=lambda pair: (id_key(pair[0].sample_id), pair[0].measurement or "", pair[0].y.tobytes()))
    training = [spectrum for spectrum, standard in pairs if standard.split == "train"]
    if pairs and not training:
        raise Refusal('every sample that has spectra is a test or challenge row. Give some the split "train".')
    if not training:
        raise Refusal(
            "no spectrum has a training row in the reference table. A file's sample id is its name without the "
            f"counter: the spectra have {some([s.sample_id for s in spectra], 3)}, and the table has "
            f"{some([s.sample_id for s in standards], 3) or 'no rows'}."
        )
    if len(pairs) > MAX_SPECTRA:
        raise Refusal(f"{len(pairs)} spectra are over the limit of {MAX_SPECTRA}. Calibrate on a selection.")
    acquisition = usual_acquisition(training)
    if like and like.acquisition.kind:
        acquisition = replace(like.acquisition, scans=acquisition.scans or like.acquisition.scans)
    axis = like.axis if like else common_axis(training)

    measured = {id_key(s.sample_id) for s in spectra}
    notes = [f'{row.sample_id}: its split is "{row.split}"' for row in unused]
    notes += [f"{s.sample_id}: it has no spectrum" for key, s in by_id.items() if key not in measured]
    notes += [f"{key}: it has no reference row" for key in sorted(measured - listed)]
    kept: dict[object, tuple[Spectrum, Standard, Array]] = {}
    for spectrum, standard in pairs:
        row = _with_its_ends(on_axis(spectrum, axis)) if like else on_axis(spectrum, axis)
        # Hand-made files can share a time, and a sample's replicates never share their values.
        key = (standard.sample_id, row.tobytes())
        fault = acquisition.mismatch(spectrum) or _fault(row)
        if key in kept:
            notes.append(f"{spectrum.source}: {fault or 'It is a copy.'}")
        elif not fault:
            kept[key] = spectrum, standard, row
        elif standard.split == "challenge":
            raise Refusal(f"{spectrum.source}: {fault} A challenge sample cannot be left out: measure it again.")
        else:
            notes.append(f"{spectrum.source}: {fault}")
    trained = {row.tobytes() for _, standard, row in kept.values() if standard.split == "train"}
    for spectrum, standard, row in kept.values():
        if standard.split == "challenge" and row.tobytes() in trained:
            raise Refusal(f"{spectrum.source} is a copy of a training spectrum. A challenge sample must be a new one.")
    groups = {standard.group for _, standard, _ in kept.values() if standard.split == "train"}
    if len(groups) < MIN_GROUPS and not like:
        causes = f" Left out: {some(notes, 3)}" if notes else ""
        raise Refusal(f"a calibration needs {MIN_GROUPS} or more training groups, and there are {len(groups)}.{causes}")
    return Library(
        axis=axis,
        raw=np.array([row for _, _, row in kept.values()]).reshape(-1, len(axis)),
        standards=tuple(standard for _, standard, _ in kept.values()),
        measurements=tuple(spectrum.measurement or "" for spectrum, _, _ in kept.values()),
        acquisition=acquisition,
        simulated=any(is_simulated(spectrum) for spectrum, _ in pairs),
        left_out=tuple(notes),
    )


def is_simulated(spectrum: Spectrum) -> bool:
    return (spectrum.instrument or "").endswith(SIMULATED)


def groups_also_trained(standards: Sequence[Standard], split: str) -> list[str]:
    return sorted({s.group for s in standards if s.split == split} & {s.group for s in standards if s.split == "train"})


def with_listed_names(spectra: Sequence[Spectrum], listed: set[str]) -> Sequence[Spectrum]:
    """The spectra, named as the reference table names their samples."""
    return _with_listed_zeros(_with_whole_names(spectra, listed), listed)


def _with_listed_zeros(spectra: Sequence[Spectrum], listed: set[str]) -> Sequence[Spectrum]:
    """Excel turns the id 01 into 1. They are one sample, unless the table or the spectra have both."""
    in_table = _by_number(listed)
    names = {}
    for number, own in _by_number({id_key(s.sample_id) for s in spectra}).items():
        if len(own) == 1 and len(in_table.get(number, [])) == 1:
            names[own[0]] = in_table[number][0]
    return [replace(s, sample_id=names[id_key(s.sample_id)]) if id_key(s.sample_id) in names else s for s in spectra]


def _by_number(ids: set[str]) -> dict[str, list[str]]:
    spellings: dict[str, list[str]] = {}
    for key in filter(str.isdigit, ids):
        spellings.setdefault(key.lstrip("0"), []).append(key)
    return spellings


def _with_whole_names(spectra: Sequence[Spectrum], listed: set[str]) -> Sequence[Spectrum]:
    """The 5 of `Fe_4.5.csv` is part of the id, and no counter, if the table lists `Fe_4.5` or `Fe_4.csv` exists."""
    stems = {s: PurePath(s.source).stem for s in spectra if s.kind is None}
    plain = {s.sample_id for s, stem in stems.items() if stem == s.sample_id}
    numbered = {s: stem for s, stem in stems.items() if stem != s.sample_id and without_counter(stem) == s.sample_id}
    if not any(id_key(stem) in listed or s.sample_id in plain for s, stem in numbered.items()):
        return spectra
    for spectrum, stem in numbered.items():
        if id_key(stem) not in listed and id_key(spectrum.sample_id) in listed:
            raise Refusal(
                f"{spectrum.source} could be the sample {stem} or a replicate of {spectrum.sample_id}. "
                f"Give {stem} a row, or end every file's name with a counter, as in {spectrum.sample_id}.0.csv."
            )
    return [replace(s, sample_id=numbered[s]) if s in numbered else s for s in spectra]


def _with_its_ends(row: Array) -> Array:
    """Another instrument's grid may stop a point or two short. No guard reads those."""
    return np.where(np.isnan(row), np.pad(row[EDGE_POINTS:-EDGE_POINTS], EDGE_POINTS, "edge"), row)


def _fault(row: Array) -> str:
    if not np.isfinite(row).all():
        return "It does not cover the other spectra's axis, or has values that are not numbers."
    if np.abs(row).max() > 1e30:
        return "Its values are too large to be a spectrum."
    return "It is flat." if np.ptp(row) == 0 else ""


def _require_groups_apart(standards: Sequence[Standard]) -> None:
    """A published test set may share a few groups with its training set; the report then gives both errors."""
    tested = {standard.group for standard in standards if standard.split == "test"}
    shared_with_test = groups_also_trained(standards, "test")
    refused = groups_also_trained(standards, "challenge")
    if 2 * len(shared_with_test) > len(tested):
        refused += shared_with_test
    if refused:
        raise Refusal(
            f"group {some(refused)} has training rows and also test or challenge rows, which would make the "
            "calibration look better than it is. Give each group one split."
        )
