import pytest

from expfam_cvx._support import limits, sparse


@pytest.fixture
def always_sparse(monkeypatch):
    monkeypatch.setattr(sparse, "SMALL_CELLS", 0)
    monkeypatch.setattr(sparse, "DENSE_SHARE", 2)


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(limits, "_installed", lambda: 2 * 2**30)
