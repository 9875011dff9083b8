import pytest


@pytest.fixture
def write(tmp_path):
    def write(text, name="my rig.toml"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write
