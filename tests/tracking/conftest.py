from tests.detection.conftest import culture, lab, model  # noqa: F401
