"""Exit codes, and the one way in which a command fails: a sentence and a code."""

from collections.abc import Coroutine
from enum import IntEnum

import typer


class ExitCode(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    SKIPS = 3
    TIMEOUT = 4
    UNREACHABLE = 5
    INTERRUPTED = 130


class Failure(typer.TyperException):
    def __init__(self, code: ExitCode, message: str) -> None:
        super().__init__(message)
        self.exit_code = code


def run(command: Coroutine[object, object, int]) -> None:
    """Runs a command's body, and exits with its code."""
    import asyncio

    from steadyroll import client

    try:
        code = asyncio.run(command)
    except client.UnreachableError as error:
        raise Failure(ExitCode.UNREACHABLE, str(error)) from None
    except (client.InputError, client.NotFoundError, client.ConflictError) as error:
        raise Failure(ExitCode.USAGE, str(error)) from None
    except client.ClosedError as error:
        raise Failure(ExitCode.FAILED, str(error)) from None
    raise typer.Exit(code)
