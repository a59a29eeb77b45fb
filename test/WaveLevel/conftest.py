import pytest
from kernels import LANES


@pytest.fixture(params=LANES)
def target(request):
    return request.param
