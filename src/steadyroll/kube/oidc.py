"""A kubeconfig's `auth-provider: oidc`. Unlike kubectl, it keeps renewed tokens in memory and writes no file."""

import base64
import json
import time
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote_plus

from steadyroll.kube.credentials import Credential
from steadyroll.kube.errors import NoCredential
from steadyroll.model.base import InputError
from steadyroll.network.http import HttpError, fetch
from steadyroll.network.tls import Tls

_TIMEOUT = 10
_EARLY = 10


@dataclass
class Oidc:
    issuer: str
    client_id: str
    tls: Tls
    client_secret: str = field(repr=False)
    id_token: str = field(repr=False)
    refresh_token: str = field(repr=False)
    _renewed: tuple[str, str] | None = field(default=None, repr=False, compare=False)

    def __str__(self) -> str:
        return f"the OIDC provider {self.issuer}"

    async def fetch(self) -> Credential:
        id_token, refresh_token = self._renewed or (self.id_token, self.refresh_token)
        if _expiry(id_token) <= time.time():
            if not refresh_token:
                raise NoCredential("The kubeconfig's id-token has expired, and it has no refresh-token. Log in again")
            try:
                id_token, _ = self._renewed = await self._refresh(refresh_token)
            except HttpError as error:
                raise NoCredential(f"The id-token has expired, and {self} {error}") from None
            except InputError as error:
                raise NoCredential(f"The id-token has expired, and {self} cannot renew it: {error}") from None
        return Credential(f"Bearer {id_token}", _expiry(id_token))

    async def _refresh(self, refresh_token: str) -> tuple[str, str]:
        discovery = await self._ask("GET", f"{self.issuer.rstrip('/')}/.well-known/openid-configuration")
        endpoint = str(discovery.get("token_endpoint"))
        form, headers = {"grant_type": "refresh_token", "refresh_token": refresh_token}, {}
        methods = str(discovery.get("token_endpoint_auth_methods_supported", "client_secret_basic"))
        if self.client_secret and "client_secret_basic" in methods:
            login = f"{quote_plus(self.client_id)}:{quote_plus(self.client_secret)}"
            headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        else:
            form["client_id"] = self.client_id
            if self.client_secret:
                form["client_secret"] = self.client_secret
        answer = await self._ask("POST", endpoint, data=form, headers=headers)
        id_token = str(answer.get("id_token"))
        if not _expiry(id_token) or not id_token.isprintable():
            raise InputError("its answer has no id_token. Log in again, with the scope openid")
        return id_token, str(answer.get("refresh_token") or refresh_token)

    async def _ask(self, method: str, url: str, **options: Any) -> dict[str, Any]:
        if not url.startswith(("https://", "http://")):
            raise InputError("its address or its token_endpoint is no URL. Check idp-issuer-url")
        try:
            status, body = await fetch(method, url, timeout=_TIMEOUT, ssl=self.tls.context(), **options)
            if status == 200 and isinstance(answer := json.loads(body), dict):
                return answer
        except InputError:
            raise
        except ValueError:
            raise InputError("it does not answer as one would. Check idp-issuer-url") from None
        raise InputError(f"it answers HTTP {status}. Log in again")


def _expiry(id_token: str) -> float:
    """0 for what is no JWT. The API server checks the signature."""
    try:
        return float(json.loads(base64.urlsafe_b64decode(id_token.split(".")[1] + "=="))["exp"]) - _EARLY
    except (ValueError, LookupError, TypeError):
        return 0
