import pytest
from hypothesis import HealthCheck, settings

# The same examples on every run, and no verdict that depends on the machine's speed.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    """Keep every test away from the user's own settings and training."""
    monkeypatch.setenv("MAILWEIR_STATE", str(tmp_path / "state"))
    monkeypatch.delenv("MAILWEIR_CONFIG", raising=False)
    return tmp_path / "state"
