"""The one error that the sandbox shows to people."""


class SandboxError(Exception):
    """A program could not be installed, started or reached. The message says why."""
