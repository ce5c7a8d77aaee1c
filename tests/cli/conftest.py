from tests.support.fixtures import new_state, screen, state  # noqa: F401
