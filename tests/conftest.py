"""Settings and fixtures for the whole suite."""

from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import microbp as bp

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

needs_llvmlite = pytest.mark.skipif(not find_spec("llvmlite"), reason="llvmlite is not installed")


@pytest.fixture(params=["python", pytest.param("native", marks=needs_llvmlite)])
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets, which state no licence and so are kept beside the project."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture(params=["eager", "python", pytest.param("native", marks=needs_llvmlite)])
def route(request):
    """A wrapper that runs a function eagerly, or compiled by one of the back ends."""
    if request.param == "eager":
        return lambda f: f
    return lambda f: bp.compile(f, backend=request.param)
