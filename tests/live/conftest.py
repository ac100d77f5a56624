import pytest

from rpca_video.live import backlog, feed


@pytest.fixture
def patient(monkeypatch):
    """No frame is dropped, however busy the machine is."""
    monkeypatch.setattr(backlog, "PATIENCE", 3600)
    monkeypatch.setattr(backlog, "MOST_WAITING", 1000)
    monkeypatch.setattr(feed, "OVERTIME", 60)
