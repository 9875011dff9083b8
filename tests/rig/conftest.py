import pytest

from palmlab.rig import device_locks as holding


@pytest.fixture(autouse=True)
def private_locks(tmp_path, monkeypatch):
    monkeypatch.setattr(holding, "user_state_path", lambda *_, **__: tmp_path / "state")


@pytest.fixture
def write(tmp_path):
    def write(text, name="my rig.toml"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write
