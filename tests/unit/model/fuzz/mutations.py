"""Ways to spoil a good text, value or document."""

import copy
import json
import re

import yaml

NUMBERS = [
    *("0", "00", "-1", "+1", "010", "1_0", "0x1f", "1:30", "1.", ".5", "1.0", "1e3", "1e999", "1e-999", "nan", "inf"),
    *("24", "60", "101", "365", "8760", "65536", "31536000", "999999999", "9999999999", str(2**63), "9" * 20),
    *("9" * 400, "9" * 5000, "0" * 5000, "0." + "0" * 19 + "1", "\u0663", "\uff13", "\u00b2", "\u2167", "1\u0663"),
]
CHARACTERS = [
    *"\0\t\n\r\x1b\x7f\x85\xa0\xb5\xdf\xe9\u0130\u017f\u03bc\u200b\u2013\u2028\u202e\u212a\ufeff\uffff\U0001f600",
    *"\ud800\udcff",
    *" -_.,:;/\\%!=()[]{}<>&*#?|'\"$@`~+",
]
WORDS = [
    *("", "null", "true", "no", "~", "<<", "set", "daily", "P", "PT", "P1Y", "P999999999D", "-PT1S", "9999-12-31"),
    *("../../etc/passwd", "/etc/localtime", "Europe", "Europe/", "Etc/../UTC", "posixrules", "tzdata.zi", "Factory"),
    *(
        "__init__",
        "UTC+1",
        "$(CANDIDATE)",
        "$(POD_NAME)",
        "%2e%2e",
        "{0}",
        "%s",
        "\\1",
        "[/bold]",
        "/_sys/x",
        "[" * 900,
    ),
]
VALUES = [None, True, False, 0, -1, 1, 2**63, 10**400, -0.0, 0.5, 1e-9, 1e22, 1e308, float("inf"), float("nan")]
VALUES += [[], {}, [[]], [None], {"": None}, {1: 2}]
# What JSON cannot write.
YAML = [
    *("&a [*a]", "*nowhere", "{<<: 1}", "{<<: [{}, 1]}", "{<<: {a: 1}, <<: {a: 2}}", "{[1]: 2}", "{{}: 1}", "{~: 1}"),
    *("!!set {1, 2}", "!!set {}", "!!binary /w==", "!!binary YQ==", "{!!binary /w==: 1}", "!!omap [a: 1]", "!x y"),
    *("!!pairs [a: 1]", "!!float 1", "!!int x", "!!int ''", "!!bool x", "!!str {}", "!!python/name:int ''", "="),
    *("2030-02-30", "9999-12-31T23:59:59-23:59", "1:30", "999999999:59:59", ".nan", "-.inf", "0x" + "f" * 98, "0o7"),
    *(
        r'"\ud800"',
        r'"\U00110000"',
        r'"\0"',
        "|\n",
        ">+\n",
        "[" * 31 + "]" * 31,
        "[" * 5000,
        "{a: " * 2000,
        "- " * 2000,
    ),
]
_TOKEN = re.compile(r"[0-9]+|[A-Za-z]+|.", re.DOTALL)
_HOLE = "HOLE"


def spoil_text(dice, text):
    """Changes one token: a number, a word or a sign."""
    tokens = _TOKEN.findall(text) or [""]
    at = dice.randrange(len(tokens))
    match dice.randrange(8):
        case 0 | 1:
            numbers = [place for place, token in enumerate(tokens) if token.isdigit()]
            tokens[dice.choice(numbers or [at])] = dice.choice(NUMBERS)
        case 2:
            tokens[at] = dice.choice(CHARACTERS + WORDS)
        case 3:
            tokens.insert(at + dice.randrange(2), dice.choice(CHARACTERS))
        case 4:
            del tokens[at : dice.choice([at + 1, None])]
        case 5:
            tokens[at] = tokens[at].swapcase()
        case 6:
            tokens[-1:] = [dice.choice(WORDS)]
        case 7:
            # A long repeat that fails at its end is what makes a regular expression backtrack.
            unit = "".join(tokens[at : at + dice.randint(1, 3)]) or " "
            length = dice.choice([4, 50, 50, 180, 180, 240, 240, 1000, 1000, 60_000])
            tokens.insert(at, unit * (length // len(unit)) + dice.choice(["", "!"]))
    return "".join(tokens)


def spoil(dice, value):
    """Changes one thing, at any depth."""
    if isinstance(value, str) and dice.random() < 0.8:
        return spoil_text(dice, value)
    if isinstance(value, list | dict) and value and dice.random() < 0.9:
        return _spoil_inside(dice, copy.copy(value), spoil)
    match dice.randrange(5):
        case 0:
            return dice.choice(NUMBERS + WORDS + CHARACTERS)
        case 1:
            for _ in range(dice.choice([1, 1, 2, 28, 150, 199, 300])):
                value = dice.choice([[value], {"a": value}])
            return value
        case 2 if isinstance(value, list) and len(repr(value)) < 100:
            return value * dice.choice([2, 21, 101])
    return dice.choice(VALUES)


def _spoil_inside(dice, value, change):
    key = dice.choice(list(value) if isinstance(value, dict) else range(len(value)))
    match dice.randrange(12):
        case 0:
            del value[key]
        case 1 if isinstance(key, str):
            value[spoil_text(dice, key)] = value.pop(key)
        case 2 if isinstance(key, str):
            value[re.sub("[A-Z]", lambda found: f"_{found[0].lower()}", key)] = value[key]
        case _:
            value[key] = change(dice, value[key])
    return value


def spoilt(dice, value):
    """Mostly by little, so that much of it gets past the parser."""
    for _ in range(dice.choice([0, 1, 1, 1, 1, 2, 3])):
        value = spoil(dice, value)
    return value


def written(dice, value):
    """As JSON or YAML, with a fault in the value, in the syntax, or in what only YAML can say."""
    match dice.randrange(8):
        case 0:
            return spoil_text(dice, _dump(dice, value))
        case 1:
            return json.dumps(_with_hole(dice, value)).replace(f'"{_HOLE}"', dice.choice(YAML + NUMBERS))
        case 2:
            return json.dumps(_with_hole(dice, value)).replace(f'"{_HOLE}"', _aliases(dice))
        case 3:
            return f"<<: [&all {json.dumps(value)}, *all]\n{dice.choice(['', '<<: *all', 'template: *all', '---'])}"
    return _dump(dice, spoilt(dice, value))


def _dump(dice, value):
    # PyYAML cannot write a deep value.
    if dice.random() < 0.7 or len(re.findall(r"[\[{]", repr(value))) > 100:
        return json.dumps(value, ensure_ascii=dice.random() < 0.8)
    return yaml.safe_dump(value, default_flow_style=dice.choice([None, False]), sort_keys=False)


def _with_hole(dice, value):
    if isinstance(value, list | dict) and value and dice.random() < 0.9:
        return _spoil_inside(dice, copy.copy(value), _with_hole)
    return _HOLE


def _aliases(dice):
    """Each level stands for several of the one before, or wraps it."""
    first, level = dice.choice([("1", "[{}]"), ("{a: 1}", "{{<<: [{}]}}"), ("cache-1", "{{a: [{}]}}")])
    width, depth = dice.choice([(1, 3), (1, 200), (2, 8), (2, 60), (9, 9)])
    levels = (f"&a{at + 1} " + level.format(", ".join([f"*a{at}"] * width)) for at in range(depth))
    return f"[&a0 {first}, {', '.join(levels)}]"
