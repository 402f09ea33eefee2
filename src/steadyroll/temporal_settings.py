"""Temporal's settings, as the `temporal` command reads them: `TEMPORAL_ADDRESS` and the rest, or a profile."""

from temporalio.envconfig import ClientConfig, ClientConnectConfig

from steadyroll.model.base import InputError


def temporal_settings() -> ClientConnectConfig:
    """Raises `InputError`."""
    try:
        settings = ClientConfig.load_client_connect_config()
    except OSError as error:
        why = f"{error.filename} cannot be read ({error.strerror})"
        raise InputError(f"{why}. Check the TEMPORAL_TLS_*_PATH variables, and the profile.") from None
    except (RuntimeError, ValueError) as error:
        # Only the first line: a parser goes on to quote the file, which may hold a key.
        why = str(error).partition("\n")[0]
        way = "Check the TEMPORAL_ variables, and the profile."
        raise InputError(f"Temporal's settings cannot be read ({why}). {way}") from None
    settings.setdefault("target_host", "localhost:7233")
    # A Secret made from a file keeps its line break, and the SDK then sends no key at all.
    if key := settings.get("api_key"):
        settings["api_key"] = key.strip()
    return settings
