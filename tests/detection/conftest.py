import pytest

from tests.support.lab import Culture, Lab, fitted


@pytest.fixture(scope="session")
def model():
    return fitted(*Culture().reference())


@pytest.fixture
def culture():
    """That of `model`, with other cells."""
    culture = Culture()
    culture.reference()
    return culture


@pytest.fixture
def lab(model):
    return Lab(model)
