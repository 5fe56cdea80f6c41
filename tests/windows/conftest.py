import pytest

pytest.register_assert_rewrite("wine")

import wine  # noqa: E402

wine.take_over_the_harness()


@pytest.fixture(autouse=True, scope="session")
def windows():
    try:
        wine.start()
        wine.unpack()
        yield
    finally:
        wine.stop()
