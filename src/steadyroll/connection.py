"""Connects to Temporal as the `temporal` command would: by `TEMPORAL_ADDRESS` and the rest, or a profile."""

from temporalio.envconfig import ClientConfig, ClientConnectConfig

DEFAULT_ADDRESS = "localhost:7233"


def temporal_settings() -> ClientConnectConfig:
    settings = ClientConfig.load_client_connect_config()
    settings.setdefault("target_host", DEFAULT_ADDRESS)
    return settings
