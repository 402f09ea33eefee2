"""A TLS server that answers with who asked, and a credential plugin that a test steers."""

import json
import ssl
from pathlib import Path

import trustme
import yaml
from aiohttp import web
from aiohttp.test_utils import RawTestServer

VERSION = "client.authentication.k8s.io/v1"
NAME = "cluster.test"


class ApiServer:
    """It refuses any token with `expired` in it. `ca.crt` and the kubeconfig go into `folder`."""

    def __init__(self, folder):
        self.folder, self.authority, self.seen = folder, trustme.CA(), []
        self.authority.cert_pem.write_to_path(folder / "ca.crt")
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.tls.verify_mode = ssl.CERT_OPTIONAL
        self.authority.configure_trust(self.tls)
        self.authority.issue_cert("127.0.0.1", NAME).configure_cert(self.tls)
        self._server = RawTestServer(self._answer, host="127.0.0.1")

    async def __aenter__(self):
        await self._server.start_server(ssl=self.tls)
        self.port = self._server.port
        return self

    async def __aexit__(self, *_):
        await self._server.close()

    async def _answer(self, request):
        names = {name.title() for name in request.headers if name.startswith(("Authorization", "Impersonate-"))}
        who = {name: request.headers.getall(name) for name in names}
        if certificate := request.transport.get_extra_info("peercert"):
            who["certificate"] = certificate["subjectAltName"][0][1]
        self.seen.append(who)
        if (socket := web.WebSocketResponse()).can_prepare(request):
            await socket.prepare(request)
            await socket.send_json(who)
            return socket
        return web.json_response(who, status=401 if "expired" in str(who) else 200)

    def client(self, name):
        """A certificate and its key."""
        issued = self.authority.issue_cert(name)
        return issued.cert_chain_pems[0].bytes().decode(), issued.private_key_pem.bytes().decode()

    def kubeconfig(self, user, cluster=None):
        cluster = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority": "ca.crt"} | (cluster or {})
        config = {
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "me"}}],
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "me", "user": user}],
        }
        (self.folder / "config").write_text(yaml.safe_dump(config))
        return str(self.folder / "config")


class Plugin:
    def __init__(self, folder: Path):
        self.folder, self.path = folder, folder / "login"
        (folder / "runs").touch()

    def user(self, **fields):
        return {"exec": {"apiVersion": VERSION, "command": "./login", "interactiveMode": "Never", **fields}}

    def does(self, script):
        new = self.folder / "login.new"
        new.write_text(f'#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" | grep . >> {self.folder}/runs\n{script}\n')
        new.chmod(0o700)
        new.rename(self.path)

    def prints(self, first="", **status):
        answer = json.dumps({"apiVersion": VERSION, "kind": "ExecCredential", "status": status})
        self.does(f"{first}\ncat <<'END'\n{answer}\nEND")

    @property
    def runs(self):
        """What each run was told."""
        return [json.loads(line) for line in (self.folder / "runs").read_text().splitlines()]
