"""The name under which a client starts and steers rollouts."""

import copy
import getpass
import os
import socket
from dataclasses import replace

from temporalio.client import Client


def default_caller(temporal: Client) -> str:
    """The client's identity if someone chose one, else the user and the host."""
    host = socket.gethostname()
    if temporal.identity != f"{os.getpid()}@{host}":
        return temporal.identity
    try:
        return f"{getpass.getuser()}@{host}"
    except (KeyError, OSError):
        # A container's user often has no name.
        return host


def with_identity(temporal: Client, identity: str) -> Client:
    """On the same connection and with the same interceptors. The SDK takes no identity for a single call."""
    config = temporal.config(active_config=True)
    service = config["service_client"] = copy.copy(temporal.service_client)
    service.config = replace(service.config, identity=identity)
    # They have configured this client already.
    config["plugins"] = []
    return Client(**config)
