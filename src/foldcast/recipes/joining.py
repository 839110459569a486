"""Labels that come in a second file, joined to the job's rows on an ID column."""

from dataclasses import replace

import numpy as np
import pandas as pd

from foldcast.errors import DataError
from foldcast.job import Job, without_secrets
from foldcast.reading import read_table
from foldcast.reading.layout import UNREADABLE, Column, Layout, Table
from foldcast.store import Store

_EXAMPLES = 5


def join_labels(table: Table, job: Job, key: Column, label: Column) -> Table:
    """The same rows, with `label` from the job's `labels` file. `key` must be typed as it is in `table`.

    A row whose ID the file lacks stays unlabelled. A row whose label is unreadable or ambiguous is marked
    UNREADABLE, so that the gate quarantines it. The notes count every ID that does not match, either way.
    """
    path, frame = without_secrets(str(job.labels)), table.frame
    if key.name not in frame:
        raise DataError(
            f"{job.origin}: no {key.name} column to join {path} on. Add it, or put the labels in the data."
        )
    layout = Layout((replace(key, required=True), replace(label, required=True)), key=(key.name,))
    listed = read_table([str(job.labels)], layout, job, cache=Store(job.name).read_cache)
    ids = pd.concat([_plain(frame[key.name]), _plain(listed.frame[key.name])], ignore_index=True)
    codes, distinct = pd.factorize(ids)
    # A missing ID has the code -1, and so the spare last place, where nothing matches.
    ours, theirs = np.split(codes, [len(frame)])
    in_data, in_file = (np.bincount(own[own >= 0], minlength=len(distinct) + 1) for own in (ours, theirs))
    if not np.any(in_data * in_file):
        raise DataError(
            f"{path}: none of its IDs ({_some(ids[len(frame) :])}) is in the {key.name} column of "
            f"{job.origin} ({_some(ids[: len(frame)])}). Check that the two files belong together."
        )

    ambiguous = (in_data * in_file > 1)[ours]
    position = np.full(len(distinct) + 1, -1)
    position[theirs[theirs >= 0]] = np.flatnonzero(theirs >= 0)
    joined = listed.frame.reindex(np.where(ambiguous, -1, position[ours])).set_axis(frame.index)
    faults = frame[UNREADABLE]
    if ambiguous.any() or joined[UNREADABLE].notna().any():
        added = (
            joined[UNREADABLE]
            .astype("str")
            .mask(ambiguous, f"{key.name} is doubled, so its label is unclear")
        )
        faults = faults.astype("str").fillna(added).astype("category")
    values = joined[label.name]
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.cat.remove_unused_categories()

    notes = [
        f"{label.name} was joined from {path} on {key.name}, for {values.count():,} of {len(frame):,} rows."
    ]
    if label.name in frame:
        notes.append(f"The data's own {label.name} column is not used.")
    for which, text in (
        ((in_data > 0) & (in_file == 0), "IDs in the data but not in the labels file, and so not trained on"),
        ((in_data == 0) & (in_file > 0), "IDs in the labels file but not in the data, and so not used"),
        (in_file > 1, "IDs with different labels in the labels file, and so not trained on"),
        ((in_data > 1) & (in_file > 0), "IDs on more than one row of the data, and so not trained on"),
    ):
        if which.any():
            notes.append(f"{text}: {which.sum():,} ({_some(pd.Series(distinct[which[:-1]]))}).")
    if nameless := np.count_nonzero(theirs < 0):
        notes.append(f"Rows of the labels file without an ID, and so not used: {nameless:,}.")
    return replace(
        table,
        frame=frame.assign(**{label.name: values, UNREADABLE: faults}),
        fingerprint=f"{table.fingerprint}+{listed.fingerprint}",
        notes=(*table.notes, *(f"In the labels file: {note}" for note in listed.notes), *notes),
    )


def _plain(ids: pd.Series) -> pd.Series:
    return ids.astype("str") if isinstance(ids.dtype, pd.CategoricalDtype) else ids


def _some(ids: pd.Series) -> str:
    shown = [f"{value:.15g}" if isinstance(value, float) else str(value) for value in ids.iloc[:_EXAMPLES]]
    return ", ".join(shown) + (", …" if len(ids) > _EXAMPLES else "")
