"""The notification file, and what each kind of address is sent. Nothing leaves loopback."""

import json
import logging
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from typer.testing import CliRunner

from steadyroll.cli.app import app
from steadyroll.cli.notifications import describe
from steadyroll.model.base import InputError
from steadyroll.model.reasons import Reason
from steadyroll.telemetry import receivers
from steadyroll.telemetry.receivers import read_receivers
from tests.support.receiver import Receiver
from tests.unit.core.test_notification import status

SECRET = "hunter2"
HOOK = f"https://chat.test/{SECRET}"
UNDO = "steadyroll undo statefulset/cache -n shop --task-queue eu1 --cancel-open"
MESSAGE = f"Paused: <!channel> <at>oncall</at> @here *now* {'x' * 3000}"
STALLED = describe("eu1", "key", status(Reason.READY_TIMEOUT, message=MESSAGE, can_undo=True))


@pytest.fixture
def read(tmp_path):
    def read(content):
        (path := tmp_path / "addresses").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_receivers(str(path))

    return read


@pytest.fixture
def send(read):
    async def send(address):
        with ThreadPoolExecutor(1) as threads:
            return await read(address)[0].send(STALLED, "eu1", threads)

    return send


@pytest.fixture
def posted(monkeypatch):
    """What Apprise would have sent."""
    found = []

    def answer(_, request, **options):
        found.append(json.loads(request.body))
        response = requests.Response()
        response.status_code, response._content = 200, b"ok"
        return response

    monkeypatch.setattr(requests.Session, "send", answer)
    return found


def test_a_file_as_people_save_it(read):
    found = read(f"\ufeff# Chat\r\n\r\n  {HOOK}  # ours\r\n{HOOK}\t\r\nslack://T0/B0/X/#oncall")
    assert [(each.line, each.address) for each in found] == [(3, HOOK), (5, "slack://T0/B0/X/#oncall")]
    assert SECRET not in repr(found)


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (f"{HOOK}\nnosuch://{SECRET}", "line 2 is not an address"),
        (f"slack://{SECRET}", "line 1 is not an address"),
        (f"chat.test/{SECRET}", "line 1 is not an address"),
        (f"https:///{SECRET}", "line 1 is not an address"),
        (f"https://chat.test:{SECRET}/", "line 1 is not an address"),
        (f"https://[{SECRET}/", "line 1 is not an address"),
        (f'"{HOOK}"', "no quotes"),
        (f"{HOOK} {HOOK}", "two addresses"),
        (f"{HOOK},{HOOK}", "two addresses"),
        (f"{HOOK}\u200b", "invisible character"),
        ("# none\n", "no address"),
        (HOOK.encode("utf-16"), "save it as UTF-8"),
        pytest.param("\n".join(f"{HOOK}{each}" for each in range(21)), "more than 20", id="many"),
        pytest.param(HOOK * 10_000, "longer than 64 KiB", id="long"),
    ],
)
def test_a_bad_file_is_refused_without_its_secret(read, caplog, content, says):
    with caplog.at_level(logging.DEBUG), pytest.raises(InputError, match=says) as refused:
        read(content)
    assert SECRET not in str(refused.value) + caplog.text


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--notify-file", "missing"], "cannot read"),
        (["--notify-file", HOOK], "secret"),
        (["--notify-on", "stalled"], "--notify-file too"),
    ],
)
def test_the_worker_does_not_start(flags, says):
    result = CliRunner().invoke(app, ["worker", *flags])
    assert result.exit_code == 2
    assert says in result.output
    assert SECRET not in result.output


async def test_an_http_address_gets_json(send):
    async with Receiver() as receiver:
        # Apprise would take this path for its own API.
        assert await send(receiver.url.replace("/hooks/", "/notify/")) is None
    [message] = receiver.messages
    assert UNDO in message.pop("text")
    assert message == {"target": "statefulset/cache", "phase": "Stalled", "reason": "ReadyTimeout"}


@pytest.mark.parametrize(("code", "retry"), [(503, True), (429, True), (404, False), (302, False)])
async def test_only_a_refusal_that_may_pass_is_tried_again(send, code, retry):
    async with Receiver() as receiver:
        receiver.statuses = [code]
        assert await send(receiver.url) == receivers.NotSent(f"it answers HTTP {code}", retry)


@pytest.mark.parametrize("scheme", ["http", "json"])
async def test_a_slow_receiver_may_have_the_message_and_one_that_is_down_has_not(send, monkeypatch, caplog, scheme):
    caplog.set_level(logging.DEBUG)
    async with Receiver() as receiver:
        address = receiver.url.replace("http", scheme)
        receiver.answering.clear()
        with monkeypatch.context() as patch:
            patch.setattr(receivers, "_ANSWER_TIMEOUT", 0.1)
            patch.setattr(receivers, "_CONNECT_TIMEOUT", 0.2)
            assert not (await send(address)).retry
    down = await send(address)
    assert down.retry
    assert receiver.secret not in down.why + caplog.text


TEAMS = "https://a.logic.azure.com/workflows/b/triggers/manual/paths/invoke?api-version=2016-06-01&sig=c"


@pytest.mark.parametrize(
    ("address", "text_of", "limit"),
    [
        ("https://hooks.slack.com/services/T0/B0/X", lambda body: body["attachments"][0]["text"], 2100),
        ("slack://T0/B0/X?format=markdown", lambda body: body["attachments"][0]["text"], 2100),
        (TEAMS, lambda body: body["attachments"][0]["content"]["body"][-1]["text"], 1000),
        ("workflows://a.test/b/c", lambda body: body["attachments"][0]["content"]["body"][-1]["text"], 1000),
        ("pagerduty://a@b", lambda body: body["payload"]["summary"], 1024),
    ],
)
async def test_a_service_gets_its_own_format_with_the_command_whole(send, posted, monkeypatch, address, text_of, limit):
    monkeypatch.setattr(receivers, "session_through", None)
    assert await send(address) is None
    [body] = posted
    assert UNDO in text_of(body)
    assert len(text_of(body)) <= limit
    assert not set("<@*") & set(text_of(body))
    assert "entities" not in json.dumps(body)
    assert "github" not in json.dumps(body)


async def test_a_stall_is_critical_in_pagerduty(send, posted):
    await send("pagerduty://a@b")
    assert (posted[0]["event_action"], posted[0]["payload"]["severity"]) == ("trigger", "critical")
