import pytest

import surefoot as sf
from tests.io.formats.cases import MACHINE


@pytest.fixture
def saved(tmp_path):
    def save(content, name="model.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture(scope="session")
def machine(tmp_path_factory):
    path = tmp_path_factory.mktemp("machine") / "machine.csv"
    path.write_text(MACHINE)
    return sf.read_model(path)


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """For property tests, which cannot use a fixture that is made anew for each test."""
    return tmp_path_factory.mktemp('it\'s a [folder] of "files"; --')
