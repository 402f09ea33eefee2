"""`--notify-on`, and what a notification says."""

import subprocess
import sys
from datetime import timedelta

import pytest

from steadyroll.cli.notifications import chosen_topics, describe
from steadyroll.core.notification import Topic
from steadyroll.model.base import InputError
from steadyroll.model.reasons import Reason
from steadyroll.telemetry.notification_text import as_text
from tests.unit.core.test_notification import stalled, status

UNDO = "If the release is bad: steadyroll undo statefulset/cache -n shop --task-queue eu1 --cancel-open"


def lines(reason, limit=2000, **fields):
    return as_text(describe("eu1", "key", status(reason, **fields)), "eu1", limit).split("\n")


def test_topics_as_people_type_them():
    assert chosen_topics([]) == (set(Topic), timedelta(minutes=30))
    assert chosen_topics(["Stalled, blocked=10m", "closed"]) == (
        {"stalled", "blocked", "failed", "cancelled", "completed"},
        timedelta(minutes=10),
    )


@pytest.mark.parametrize(
    ("given", "says"),
    [("staled", "did you mean stalled"), ("", "use one of"), ("failed=1m", "only blocked"), ("blocked=x", "blocked: ")],
)
def test_a_bad_topic_is_refused(given, says):
    with pytest.raises(InputError, match=says):
        chosen_topics([given])


def test_a_stall_says_where_and_offers_one_undo():
    headline, message, undo, see = lines(Reason.READY_TIMEOUT, message=stalled().progress.message, can_undo=True)
    assert headline == (
        "statefulset/cache in namespace shop, on task queue eu1: Stalled (ReadyTimeout) since 2026-03-02 03:10 UTC"
    )
    assert message.startswith("cache-1 is still not Ready")
    assert "steadyroll undo" not in message
    assert undo == UNDO
    assert see.endswith("steadyroll status statefulset/cache -n shop --task-queue eu1")


@pytest.mark.parametrize(
    ("reason", "offered"),
    [
        (Reason.GATE_TIMEOUT, True),
        (Reason.GATE_FAILING, True),
        (Reason.FAILED_ON_STALL, True),
        (Reason.CHECKPOINT, True),
        (Reason.CANCELLED, True),
        (Reason.DISRUPTION_BUDGET, False),
        (Reason.COMPLETED, False),
    ],
)
def test_an_undo_is_offered_where_the_release_may_be_at_fault(reason, offered):
    assert (UNDO in lines(reason, can_undo=True)) is offered
    assert UNDO not in lines(reason)


def test_a_long_message_loses_its_middle_and_no_command():
    message = f"Start {'x' * 5000}. Send the signal resume to go on."
    found = lines(Reason.CHECKPOINT, 1000, message=message, warnings=("A warning.",), can_undo=True)
    assert len("\n\n".join(found)) <= 1000
    assert found[1].startswith("Start x")
    assert found[1].endswith("steadyroll resume statefulset/cache -n shop --task-queue eu1")
    assert found[2] == UNDO


@pytest.mark.parametrize(
    ("text", "gone"),
    [
        ("<!channel> <@U1> <at>oncall</at> <http://a|b>", "<"),
        ("@here (@oncall) x@everyone _@all", "@"),
        ("*a* **b** c*d*", "*"),
        ("_a_ __b__", "_"),
        ("~~a~~", "~"),
        ("```a```", "`"),
        ("![a](http://b)", "]("),
        ("|||a|||", "||"),
        ("a\x1b[2J", "\x1b"),
        ("a\rb", "\r"),
        ("a\u202eb", "\u202e"),
    ],
)
def test_users_text_holds_no_mention_markup_or_control_character(text, gone):
    found = lines(Reason.BAD_SIGNAL, message=text, warnings=(text,))
    assert len(found) == 4
    assert gone not in "\n".join(found)


@pytest.mark.parametrize("text", ["# a", "> a", " - a", "1. a", "[a]: http://b", "\n# a"])
def test_users_text_cannot_begin_a_block(text):
    assert lines(Reason.BAD_SIGNAL, message=text)[1][0] in "\N{MIDDLE DOT}\\"


def test_queries_and_images_stay_as_they_are():
    text = "rate(http_errors_total[1m]) * 100 <= 5, and 3 < 4 > 2 for app@sha256:ab, says oncall@laptop."
    assert lines(Reason.GATE_TIMEOUT, message=text)[1] == text


def test_a_worker_without_a_file_does_not_import_apprise():
    check = "import sys, steadyroll.worker, steadyroll.cli.app; sys.exit('apprise' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
