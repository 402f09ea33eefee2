"""A client's TLS context, from certificates that are held in memory."""

import os
import re
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from steadyroll.model.base import InputError

_CERTIFICATE = re.compile(rb"-BEGINCERTIFICATE-+([^-]+)")


@dataclass(frozen=True)
class Tls:
    """All in PEM. Without an `authority`, the system's are trusted."""

    authority: bytes = field(default=b"", repr=False)
    certificate: bytes = field(default=b"", repr=False)
    key: bytes = field(default=b"", repr=False)
    server_name: str | None = None
    insecure: bool = False

    def trusts_the_same_as(self, other: "Tls") -> bool:
        """While an authority is rotated, a bundle has both the old and the new one."""
        ours, theirs = (set(_CERTIFICATE.findall(b"".join(each.authority.split()))) for each in (self, other))
        overlap = ours == theirs or not ours.isdisjoint(theirs)
        return overlap and (self.server_name, self.insecure) == (other.server_name, other.insecure)

    def context(self) -> ssl.SSLContext:
        """It takes about 1 MiB, so keep it. Raises `InputError`."""
        # Not `create_default_context`: from Python 3.13 it asks for extensions that older clusters' authorities lack.
        context = _Context(ssl.PROTOCOL_TLS_CLIENT)
        context.server_name = self.server_name
        if self.insecure:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif self.authority:
            # As in Go, an intermediate authority may be the one that is trusted.
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
            try:
                context.load_verify_locations(cadata=self.authority.decode("ascii", "ignore"))
            except (ssl.SSLError, ValueError):
                raise InputError("the certificate authority is not a PEM certificate") from None
        else:
            context.load_default_certs()
        if self.certificate:
            try:
                with _as_file(self.certificate + b"\n" + self.key) as path:
                    # With no password at all, OpenSSL would ask the terminal for one.
                    context.load_cert_chain(path, password="")
            except ssl.SSLError:
                raise InputError("the client certificate and key are not a matching, unencrypted PEM pair") from None
        return context


def read_pem(file: Path | None) -> bytes:
    """An empty file must not pass for none, which would mean another authority, or no user."""
    try:
        data = file.read_bytes() if file else b""
    except OSError as error:
        raise InputError(f"{file} cannot be read ({error.strerror})") from None
    if file and not data:
        raise InputError(f"{file} is empty")
    return data


class _Context(ssl.SSLContext):
    """Carries the server's name itself, since the SOCKS connector drops a request's."""

    server_name: str | None = None

    def wrap_bio(
        self,
        incoming: ssl.MemoryBIO,
        outgoing: ssl.MemoryBIO,
        server_side: bool = False,
        server_hostname: str | bytes | None = None,
        session: Any = None,
    ) -> ssl.SSLObject:
        return super().wrap_bio(incoming, outgoing, server_side, self.server_name or server_hostname, session)


@contextmanager
def _as_file(data: bytes) -> Iterator[str]:
    """`ssl` reads a key only from a file. On Linux it touches no disk, which in the chart's pod is read-only."""
    in_memory = hasattr(os, "memfd_create")
    with open(os.memfd_create("key"), "wb") if in_memory else tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        yield f"/proc/self/fd/{file.fileno()}" if in_memory else file.name
