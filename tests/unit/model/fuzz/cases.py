"""Makes the input of a seed for each parser, and judges what comes of it."""

import json
import random
import re
import signal
from contextlib import contextmanager

from steadyroll.model import keys
from steadyroll.model.spec import StatefulSetSpec
from steadyroll.model.wave_spec import WaveSpec
from steadyroll.model.worker_deployment_spec import WorkerDeploymentSpec
from tests.unit.model.fuzz import grammar, uses
from tests.unit.model.fuzz.mutations import spoil_text, spoilt, written

# Of this process's own CPU time, so that a busy machine fails nothing. It is there to end what would never end.
CPU_SECONDS = 10
LONGEST_MESSAGE = 1500
# Python's and pydantic's own words, which name no field and no way out.
UNCLEAR = re.compile(
    r"object (has no|is not)|codec can't|invalid literal|Exceeds the limit|Error\b|pydantic|recursion"
    r"|(Input|String|Value|Tuple|Dictionary) should|Field required|instances are not"
)


def _value(good):
    return lambda dice: spoilt(dice, good(dice))


def _payload(good, use):
    def make(dice):
        if dice.random() < 0.1:
            return spoil_text(dice, json.dumps(good(dice))).encode(errors="surrogatepass")
        value = spoilt(dice, good(dice))
        return dice.choice([value, json.dumps(value).encode()])

    return make, uses.receiving(use)


def _from_api_server(text):
    """It serves only valid UTF-8."""
    return text.encode(errors="replace").decode()


def _annotation(good):
    return lambda dice: _from_api_server(written(dice, good(dice)))


def _small_annotations(dice):
    key, good = dice.choice(
        [
            (keys.DELAY, grammar.duration),
            (keys.MAX_UNAVAILABLE, grammar.amount),
            (keys.MAINTENANCE, grammar.one_of("1,2", "cache-0 2")),
            (keys.PAUSED, grammar.switch),
        ]
    )
    text = _from_api_server(spoil_text(dice, str(good(dice))))
    return {key if dice.random() < 0.9 else _from_api_server(spoil_text(dice, key))[:317]: text}


def _file(good):
    encodings = ["utf-8"] * 12 + ["utf-8-sig", "utf-16", "utf-32"]
    return lambda dice: written(dice, good(dice)).encode(dice.choice(encodings), "surrogatepass")


# How to make an input, and what is done with it.
PARSERS = {
    "duration": (_value(grammar.duration), uses.duration),
    "pod": (_value(grammar.pod), uses.pod),
    "window": (_value(grammar.windows), uses.window),
    "selector": (_value(grammar.selector), uses.selector),
    "annotation": (_annotation(grammar.annotation), uses.annotation),
    "small-annotations": (_small_annotations, uses.small_annotations),
    "versions-annotation": (_annotation(grammar.versions_annotation), uses.versions_annotation),
    "spec-file": (_file(grammar.one_of(grammar.spec, grammar.versions_spec)), uses.file),
    "wave-file": (_file(grammar.waves), uses.file),
    "input": _payload(grammar.spec, uses.input_of(StatefulSetSpec)),
    "versions-input": _payload(grammar.versions_spec, uses.input_of(WorkerDeploymentSpec)),
    "wave-input": _payload(grammar.waves, uses.input_of(WaveSpec)),
    "maintenance": _payload(grammar.maintenance, uses.maintenance),
    "configure": _payload(grammar.configure, uses.configure),
    "versions-configure": _payload(grammar.versions_configure, uses.versions_configure),
    "versions-restart": _payload(grammar.versions_restart, uses.versions_restart),
    "note": _payload(grammar.note, uses.note),
    "wave-resume": _payload(grammar.wave_resume, uses.wave_resume),
}


class TooSlow(BaseException):
    """No `Exception`, which a parser might turn into a refusal."""


def input_for(parser, seed):
    return PARSERS[parser][0](random.Random(f"{parser} {seed}"))


def refusal_of(parser, given):
    """The message, or None if the input was accepted. Any other outcome raises."""
    try:
        with _limited():
            PARSERS[parser][1](given)
    except uses.Refusal as refusal:
        message = str(refusal)
        assert 0 < len(message) <= LONGEST_MESSAGE, f"The message has {len(message)} characters: {message[:200]!r}"
        assert message.isprintable(), f"The message has a control character: {message!r}"
        assert not UNCLEAR.search(message), f"The message is unclear: {message}"
        return message
    return None


@contextmanager
def _limited():
    def give_up(*_):
        raise TooSlow(f"It took more than {CPU_SECONDS} s of CPU.")

    former = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, former)
