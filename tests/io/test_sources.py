"""What can be read, and how much of it."""

import bz2
import gzip
import io
import lzma

import numpy as np
import pytest
import scipy.io
from sklearn import datasets

from expfam_cvx import InputError, TooLargeError, read_data
from expfam_cvx.io.tables import classics, decoding

CLEAN = "a,b,kind\n0.5,2,café\n-2,3,NA\n"
X = [[0.5, 2], [-2, 3]]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.csv"


def pipe(monkeypatch, data):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))


@pytest.mark.parametrize(
    ("name", "shape", "classes"),
    [
        ("iris", (150, 4), 3),
        ("wine", (178, 13), 3),
        ("Breast cancer", (569, 30), 2),
        ("digits", (1797, 64), 10),
        ("moons", (200, 2), 2),
        ("XOR", (4, 2), 2),
    ],
)
def test_classics(name, shape, classes):
    data = read_data(name)
    assert (data.X.shape, len(set(data.y))) == (shape, classes)


@pytest.mark.parametrize("name", ["iris", "wine", "breast-cancer", "digits"])
def test_a_stored_classic_is_scikit_learns_to_the_bit(name):
    theirs = getattr(datasets, f"load_{name.replace('-', '_')}")()
    ours = read_data(name)
    assert ours.X.tobytes() == theirs.data.tobytes()
    assert ours.y.tolist() == theirs.target_names[theirs.target].tolist()
    assert ours.feature_names == tuple(theirs.feature_names)


def test_the_moons_are_scikit_learns_to_the_bit():
    X, y = datasets.make_moons(200, noise=0.15, random_state=0)
    ours = read_data("moons")
    assert ours.X.tobytes() == X.tobytes()
    assert ours.y.tolist() == y.tolist()


def test_a_classic_whose_file_is_gone_is_refused(monkeypatch):
    monkeypatch.setitem(classics._FILES, "iris", "absent.csv")
    with pytest.raises(InputError, match="iris comes with scikit-learn"):
        read_data("iris")


def test_libsvm_is_read_as_scikit_learn_reads_it(path):
    path.write_text("# top\n+1 qid:3 1:.5\t4:-2e-3 # why\n\n-1 qid:3\n2 qid:4 2:0 03:1E2\n")
    X, y = datasets.load_svmlight_file(str(path), zero_based=False)
    ours = read_data(path, ignore="qid")
    assert ours.X.tolist() == X.toarray().tolist()
    assert ours.y.tolist() == y.tolist()


@pytest.mark.parametrize(
    ("pairs", "cause"),
    [
        *((pairs, "must exceed the last") for pairs in ("2:1 2:1", "2:1 1:1")),
        *((pair, "from 0 to 2147483647") for pair in ("-1:1", "2147483648:1")),
        *((word, f"'{word}' is no pair") for word in ("1", "1:", ":1", "1:2:3")),
        ("1:−2", ": '−2'"),
    ],
)
def test_a_bad_line_of_libsvm_is_named(path, pairs, cause):
    path.write_text(f"1 1:1\n\n-1 {pairs}\n", encoding="utf-8")
    with pytest.raises(InputError, match=f"line 3 is not a number followed by .*{cause}"):
        read_data(path)


@pytest.mark.parametrize("last", [2, 5000])
def test_the_table_stays_raw_when_the_features_are_changed_in_place(path, last):
    path.write_text(f"1 1:3\n-1 {last}:1\n")
    data = read_data(path)
    data.X[:] = 0
    assert data.table["feature 1"].tolist() == [3, 0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_tells_the_encoding(path, encoding):
    path.write_bytes(f"\ufeff{CLEAN}".encode(encoding))
    data = read_data(path, verbatim=True)
    assert (data.feature_names, data.y[0]) == (("a", "b"), "café")


def test_labels_never_become_a_feature_unnoticed(path):
    iris = read_data("iris", labelled=False)
    assert (iris.X.shape, iris.y) == ((150, 4), None)
    path.write_text("x,Class\n0.5,1\n2.5,0\n")
    with pytest.raises(InputError, match="'Class' looks like a label"):
        read_data(path, labelled=False)
    assert read_data(path, labelled=False, features="x,class").X.shape == (2, 2)


def test_sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pipe(monkeypatch, CLEAN.encode("utf-16"))
    (tmp_path / "iris").write_bytes(CLEAN.encode())
    assert read_data("-").X.tolist() == read_data("iris", format="text").X.tolist() == X
    with pytest.raises(InputError, match="no file irs"):
        read_data("irs")
    with pytest.raises(InputError, match="Cannot read"):
        read_data(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_alone_is_an_empty_file(path, encoding, caplog):
    path.write_text("\ufeff", encoding)
    with pytest.raises(InputError, match="has no data"):
        read_data(path)
    assert not caplog.records


def test_size_limits(path):
    with path.open("wb") as file:
        file.truncate(100_000_001)
    with pytest.raises(TooLargeError, match="100 MB"):
        read_data(path)
    path.write_text("1 2000000000:1\n")
    with pytest.raises(TooLargeError, match="2,000,000,001 features"):
        read_data(path)


@pytest.mark.parametrize(
    "write",
    [
        *(lambda file, it=it: file.write(it.compress(b"1,a\n" * 9999)) for it in (gzip, bz2, lzma)),
        lambda file: np.savez_compressed(file, X=np.zeros((5000, 2))),
        lambda file: scipy.io.savemat(file, {"s": {"X": np.zeros((5000, 2))}}, do_compression=True),
    ],
)
def test_the_limit_holds_for_what_a_file_unpacks_to(path, monkeypatch, write):
    monkeypatch.setattr(decoding, "MAX_BYTES", 10_000)
    with path.open("wb") as file:
        write(file)
    with pytest.raises(TooLargeError, match=r"un(packed|zipped), is larger"):
        read_data(path)


def test_a_file_that_a_capped_process_cannot_split_is_refused(path, monkeypatch):
    monkeypatch.setattr("expfam_cvx._support.limits._installed", lambda: 2**21)
    path.write_text("1.5,a\n" * 20_000)
    with pytest.raises(TooLargeError, match=r"Reading .* needs about 2 MB"):
        read_data(path)


@pytest.mark.parametrize("is_piped", [False, True])
def test_the_limit_is_exact_and_never_cuts_a_file_short(path, monkeypatch, is_piped):
    def read(data):
        pipe(monkeypatch, data)
        path.write_bytes(data)
        return read_data("-" if is_piped else path)

    monkeypatch.setattr(decoding, "MAX_BYTES", len(CLEAN.encode()))
    assert read(CLEAN.encode()).X.tolist() == X
    with pytest.raises(TooLargeError):
        read(CLEAN.encode() + b"\n")
