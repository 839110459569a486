import fsspec
import pandas as pd
import pytest

from foldcast.errors import DataError
from foldcast.jobfile import load_job
from foldcast.reading import UNREADABLE, Column, Layout, read_table
from foldcast.recipes.joining import join_labels

KEY = Column("ID", "text")


@pytest.fixture
def join(tmp_path, write_job):
    def run(ids, labels, kind="number"):
        (tmp_path / "data.csv").write_text("ID,x\n" + "".join(f"{id},{n}\n" for n, id in enumerate(ids)))
        (tmp_path / "labels.csv").write_text("ID;y\n" + labels.replace(" ", "\n") + "\n")
        job = load_job(write_job(tmp_path, recipe="volume", data="data.csv", labels="labels.csv"))
        return join_labels(read_table(job.data, Layout((KEY, Column("x"))), job), job, KEY, Column("y", kind))

    return run


def labels_of(table):
    return [None if pd.isna(value) else value for value in table.frame["y"]]


def test_labels_follow_the_id_and_not_the_order(join):
    table = join(["b", "a", "007"], "7;9 007;3 a;1 b;2")
    assert labels_of(table) == [2, 1, 3]
    assert table.frame["x"].tolist() == [0, 1, 2]


def test_text_labels_stay_as_written_and_unused_ones_are_no_class(join):
    table = join([1, 2], "2;no 1;yes 3;maybe", kind="text")
    assert labels_of(table) == ["yes", "no"]
    assert list(table.frame["y"].cat.categories) == ["no", "yes"]


def test_ids_that_do_not_match_are_reported_either_way(join):
    table = join([1, 2, 3], "1;10 8;80 9;90 ;5")
    assert labels_of(table) == [10, None, None]
    assert table.frame[UNREADABLE].isna().all()
    assert table.notes[-3:] == (
        "IDs in the data but not in the labels file, and so not trained on: 2 (2, 3).",
        "IDs in the labels file but not in the data, and so not used: 2 (8, 9).",
        "Rows of the labels file without an ID, and so not used: 1.",
    )


def test_a_missing_id_matches_nothing(join):
    assert labels_of(join([1, ""], "1;10 ;5")) == [10, None]


def test_a_repeated_label_counts_once_but_two_different_ones_make_the_row_bad(join):
    table = join([1, 2], "1;10 1;10 2;20 2;21")
    assert labels_of(table) == [10, None]
    assert table.frame[UNREADABLE].notna().tolist() == [False, True]
    assert "IDs with different labels in the labels file, and so not trained on: 1 (2)." in table.notes


def test_rows_that_share_an_id_get_no_label(join):
    table = join([1, 2, 2], "1;10 2;20")
    assert labels_of(table) == [10, None, None]
    assert "IDs on more than one row of the data, and so not trained on: 1 (2)." in table.notes


def test_an_unreadable_label_makes_its_row_bad(join):
    assert join([1, 2], "1;10 2;lots").frame[UNREADABLE].tolist()[1] == "y is not a number: 'lots'"


def test_files_that_share_no_id_are_refused(join):
    with pytest.raises(DataError, match=r"labels\.csv: none of its IDs \(8, 9\).*belong together"):
        join([1, 2], "8;1 9;1")


def test_the_fingerprint_covers_both_files(join):
    cases = [([1, 2], "1;1"), ([1, 2], "1;22"), ([1, 33], "1;1"), ([1, 2], "1;1")]
    first, relabelled, changed, again = (join(*case).fingerprint for case in cases)
    assert first == again
    assert len({first, relabelled, changed}) == 3


def test_the_secrets_in_a_labels_url_are_never_shown(tmp_path, write_job):
    (tmp_path / "data.csv").write_text("ID\n1\n")
    url, shown = f"memory://desk:secret@{tmp_path.name}/y.csv?token=secret", f"memory://{tmp_path.name}/y.csv"
    job = load_job(write_job(tmp_path, recipe="volume", data="data.csv", labels=url))
    table = read_table(job.data, Layout((KEY,)), job)

    def join(labels):
        fsspec.filesystem("memory").pipe(url, labels)
        return join_labels(table, job, KEY, Column("y"))

    assert join(b"ID,y\n1,5\n").notes == (f"y was joined from {shown} on ID, for 1 of 1 rows.",)
    with pytest.raises(DataError, match=f"^{shown}: none of its IDs"):
        join(b"ID,y\n22,5\n")
