"""Good input, with values at the edges of what is allowed. Each function takes a `random.Random`."""

from importlib.resources import files

ZONES = files("tzdata").joinpath("zones").read_text().split()
# Their clocks change at midnight, by half an hour or by two, or they lie at the date line.
ODD_ZONES = ["America/Santiago", "Australia/Lord_Howe", "Antarctica/Troll", "Pacific/Kiritimati", "Etc/GMT+12", "utc"]
DAYS = ["Mon", "tu", "Wednesday", "THU", "Fri", "Sat", "Sun"]


def one_of(*choices):
    return lambda dice: _made(dice, dice.choice(choices))


def list_of(item, most=3):
    return lambda dice: [_made(dice, item) for _ in range(dice.randint(1, most))]


def fields(required=None, **optional):
    def make(dice):
        chosen = dice.sample(sorted(optional), dice.randint(0, min(4, len(optional))))
        given = (required or {}) | {name: optional[name] for name in chosen}
        return {name: _made(dice, each) for name, each in given.items()}

    return make


def _made(dice, value):
    return value(dice) if callable(value) else value


def _go_duration(dice):
    units = dice.sample(["h", "m", "s", "ms", "us", "ns"], dice.randint(0, 2))
    return "".join(f"{dice.choice([1, 30, 1.5, 999])}{unit}" for unit in [*units, "s"])


def window(dice):
    days = dice.choice(["", "daily", "{}", "{}-{}", "{},{}", "{} - {}, {}"]).format(*dice.choices(DAYS, k=3))
    start, end = dice.sample(["00:00", "0:01", "01:00", "02:00", "02:30", "03:00", "12:00", "23:59"], 2)
    return f"{days} {start}-{dice.choice([end, end, '24:00'])} {dice.choice(dice.choice([ZONES, ODD_ZONES]))}"


duration = one_of(_go_duration, _go_duration, "PT1M30S", "P1DT2H", "P52W", "8760h", "365.5", 30, 1.5, 31_536_000)
amount = one_of(1, 2, "2", 2.0, "1%", "25 %", "100%", 999_999_999)
pod = one_of(0, 1, "2", 2.0, "cache-0", "cache-1", "cache-2", "a.b-c-7", 9_999_999_999)
pods = one_of(pod, list_of(pod))
selector = one_of("role=primary", "a.b/c != d, !e", "role in (a, b),tier notin (c)", "leader")
switch = one_of(True, False, "True")
reason = one_of("a bad disk", "Why not?")
windows = one_of(window, list_of(window))

_IN_POD = {"contains": "ok 1", "timeout": one_of("1s", "24h")}
_http = fields(
    {"port": one_of(8008, "api"), "method": "POST"},
    path=one_of("/a/b?c=$(POD_NAME)", "health"),
    scheme="https",
    body=one_of({"a": [1, "$(POD_IP)"]}, '{"n": $(POD_ORDINAL)}'),
    **_IN_POD,
)
_exec = fields({"command": list_of(one_of("etcdctl", "--to=$(POD_IP)"))}, container="main", **_IN_POD)
_workflow = fields({"workflow": fields({"type": "Drain", "taskQueue": "storage"})})
_action = one_of(fields({"http": _http}), fields({"exec": _exec}), _workflow)
_CHECK = {"pods": one_of("all", "followers", "next"), "interval": duration, "timeout": duration}
_gate = fields(
    {"prometheus": 'up{job="a"}', "atLeast": 0.9}, atMost=one_of(1, "2"), interval=duration, timeout=duration
)

_TUNING = {
    "delay": duration,
    "maxUnavailable": amount,
    "readyTimeout": duration,
    "removal": one_of("evict", "Delete"),
    "windows": windows,
}
POLICY = _TUNING | {
    **dict.fromkeys(("paused", "waitForMaintenance", "maintenanceSpendsBudget"), switch),
    **dict.fromkeys(("createBlockedPods", "ignoreOtherDriver"), switch),
    "maintenance": pods,
    "last": pods,
    "order": one_of("ascending", "descending"),
    "onStall": one_of("wait", "fail", "rollback"),
    "zoneLabel": "topology.kubernetes.io/zone",
    "setDelay": duration,
    "pauseAfter": list_of(one_of(amount, "set", "zone", "followers")),
    "gates": list_of(_gate, 2),
    "leader": fields({"selector": selector}, stepDown=_workflow),
    "hooks": fields(before=_workflow, after=_workflow),
}
ANNOTATION = POLICY | {
    "checks": list_of(one_of(fields({"http": _http}, **_CHECK), fields({"exec": _exec}, **_CHECK)), 2),
    "leader": one_of(POLICY["leader"], fields({"http": _http}, stepDown=_action), fields({"exec": _exec})),
    "hooks": fields(before=_action, after=_action),
}
_images = fields({"main": "registry:5000/app:v2"})
SPEC = POLICY | {
    **dict.fromkeys(("restart", "undo", "release", "stealLease", "auto"), switch),
    "namespace": "prod",
    "uid": "uid-cache",
    "only": pods,
    "images": _images,
    "undoOnly": fields({"cache": fields({"before": "v1"}, after="v2")}),
}
annotation = fields(**ANNOTATION)
spec = one_of(fields({"name": "cache"}, **SPEC), fields({"name": "cache"}, **SPEC), fields({"group": "Zones"}, **SPEC))

_limit = one_of(amount, 0, "0%")
_limits = fields(maxUnavailable=_limit, maxSurge=_limit)
_LIMITS = {
    "maxUnavailablePerVersion": _limit,
    "maxSurgePerVersion": _limit,
    "roles": fields(current=_limits, target=_limits, Deprecated=_limits),
    "buildIds": fields(v1=_limits, v2=_limits),
    "windows": windows,
}
VERSIONS_ANNOTATION = _LIMITS | {"enforce": switch, "paused": switch}
VERSIONS_SPEC = VERSIONS_ANNOTATION | {"namespace": "prod", "uid": "fleet", "restart": switch, "stealLease": switch}
versions_annotation = fields(**VERSIONS_ANNOTATION)
versions_spec = fields({"name": "orders", "maxUnavailablePerVersion": amount}, **VERSIONS_SPEC)

_target = fields({"taskQueue": lambda dice: f"eu-{dice.randrange(99)}"}, namespace="prod", only=pods, **_TUNING)
waves = fields(
    {
        "name": "release-1",
        "template": fields({"name": "cache", "images": _images}, **POLICY),
        "waves": list_of(fields({"targets": list_of(_target, 2)}, soak=duration, approve=switch), 2),
    },
    onFailure=one_of("stop", "rollback"),
    allowSkips=switch,
)

maintenance = one_of(pods, fields({"pods": pods}, duration=duration, reason=reason))
configure = fields(reason=reason, **_TUNING)
versions_configure = fields(reason=reason, **_LIMITS)
versions_restart = fields(roles=list_of(one_of("current", "Target")), buildIds=list_of("v1"), reason=reason)
note = one_of(reason, fields(reason=reason))
wave_resume = one_of(reason, fields(reason=reason, by="ann", wave=one_of(1, "2", 2.0)))
