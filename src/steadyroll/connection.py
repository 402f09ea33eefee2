"""Connects to Temporal as the `temporal` command would: by `TEMPORAL_ADDRESS` and the rest, or a profile."""

from temporalio.envconfig import ClientConfig, ClientConnectConfig

DEFAULT_ADDRESS = "localhost:7233"


def temporal_settings() -> ClientConnectConfig:
    settings = ClientConfig.load_client_connect_config()
    settings.setdefault("target_host", DEFAULT_ADDRESS)
    # A Secret made from a file keeps its line break, and the SDK then sends no key at all.
    if key := settings.get("api_key"):
        settings["api_key"] = key.strip()
    return settings
