import pytest
from run_helpers import skip_drawing


@pytest.fixture(autouse=True)
def skip_report_pictures():
    with skip_drawing():
        yield
