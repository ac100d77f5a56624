import pytest

from rpca_video.live import feed


@pytest.fixture
def patient(monkeypatch):
    """No frame is dropped, however busy the machine is."""
    monkeypatch.setattr(feed, "MAX_WAIT", 3600)
    monkeypatch.setattr(feed, "MOST_WAITING", 1000)
    monkeypatch.setattr(feed, "END_GRACE", 60)
