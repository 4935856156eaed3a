import os

import pytest

from tests.tracking.stand_in import KEY, StandIn


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Every test here, online or not, points wandb at a server of its own and at scratch folders."""
    server = StandIn()
    for name in list(os.environ):
        if name.startswith("WANDB_"):
            monkeypatch.delenv(name)
    home = tmp_path / "home"
    home.mkdir()
    variables = {
        "WANDB_BASE_URL": server.url,
        "WANDB__STATS_COREWEAVE_METADATA_BASE_URL": server.url,
        "WANDB_ERROR_REPORTING": "false",
        "WANDB__FILE_STREAM_TRANSMIT_INTERVAL": 0.1,
        "WANDB_API_KEY": KEY,
        "WANDB_CONFIG_DIR": home / "config",
        "WANDB_CACHE_DIR": home / "cache",
        "WANDB_DATA_DIR": home / "data",
        "WANDB_CREDENTIALS_FILE": home / "credentials.json",
        "NETRC": home / "netrc",
        "NO_PROXY": "127.0.0.1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(tmp_path)
    yield server
    server.close()


@pytest.fixture
def offline(monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.delenv("WANDB_API_KEY")
