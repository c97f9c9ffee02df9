import pytest
from hypothesis import HealthCheck, settings

from heartage_signal import extract_features
from heartage_signal.simulate import Scenario, simulate

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def resting():
    """A healthy recording that is long enough for every measure."""
    return simulate(Scenario(duration_s=120))


@pytest.fixture(scope="session")
def clean(resting):
    return extract_features(resting.recording)


@pytest.fixture(scope="session")
def short():
    return simulate(Scenario(duration_s=10, fs=500))
