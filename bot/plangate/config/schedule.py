"""When an environment is checked for drift, and reading that from the settings."""

from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from yaml import MappingNode, Node

from plangate.config.document import Invalid, line_of
from plangate.config.errors import Problem, quote, suggest
from plangate.config.kinds import Key, Keys, Schema, Text
from plangate.config.rules import Schedule


def next_time(schedule: Schedule, moment: float) -> float:
    """The first scheduled time after `moment`."""
    times = CronSim(schedule.cron, datetime.fromtimestamp(moment, ZoneInfo(schedule.timezone)))
    # When clocks go back and an hour repeats, cronsim can give a time that has already passed.
    return next(time.timestamp() for time in times if time.timestamp() > moment)


class _Cron(Text):
    def read(self, node: Node, key: str, problems: list[Problem]) -> str:
        cron = " ".join(super().read(node, key, problems).split())
        try:
            times = CronSim(cron, datetime(2000, 1, 1, tzinfo=UTC))
            next(times)
        except CronSimError as error:
            fields = "The fields are minute, hour, day of month, month and day of week."
            message = f"{quote(cron)} is not a schedule: {str(error).lower()}. {fields}"
            raise Invalid(line_of(node), message) from None
        except StopIteration:
            raise Invalid(line_of(node), f"No date matches {quote(cron)}.") from None
        if len(times.minutes) > 1:
            fix = 'Name one minute in its first field, as in "0 * * * *".'
            raise Invalid(line_of(node), f"{quote(cron)} would plan every root more than hourly. {fix}")
        return cron


class _Timezone(Text):
    def read(self, node: Node, key: str, problems: list[Problem]) -> str:
        name = super().read(node, key, problems)
        if name.lower() not in _timezones():
            nearest = suggest(name, _timezones().values(), cutoff=0.5) or f" Give {self.wanted}."
            raise Invalid(line_of(node), f"Unknown time zone {quote(name)}.{nearest}")
        return _timezones()[name.lower()]


@cache
def _timezones() -> dict[str, str]:
    # `localtime` is refused, because it can differ from one replica's machine to the next.
    return {name.lower(): name for name in available_timezones() - {"localtime"}}


_CRON = _Cron('the five fields of cron, such as "0 8 * * 1-5"', r"(?:[!-~]{1,100} +){4}[!-~]{1,100}")
_TIMEZONE = _Timezone("a name such as Europe/Rome", "[A-Za-z0-9_+/ :-]{1,60}")


class Drift:
    _KEYS = Keys(
        {
            "schedule": Key(_CRON, "When, as in cron. Hourly at most."),
            "timezone": Key(_TIMEZONE, "The schedule's time zone. UTC when absent."),
        }
    )
    _OFF = Text('{schedule: "0 8 * * 1-5"} or off', "[Oo]ff|OFF|[Ff]alse|FALSE|[Nn]o|NO", lambda _: None)

    def read(self, node: Node, key: str, problems: list[Problem]) -> Schedule | None:
        if not isinstance(node, MappingNode):
            self._OFF.read(node, key, problems)
            return None
        section = self._KEYS.read(node, key, problems)
        if "schedule" not in section.lines:
            raise Invalid(line_of(node), f'{key} needs a schedule, such as schedule: "0 8 * * 1-5".')
        values = section.values
        return Schedule(cron=values.get("schedule", ""), timezone=values.get("timezone", "UTC"))

    def schema(self) -> Schema:
        scheduled = self._KEYS.schema() | {"type": "object", "required": ["schedule"]}
        return {"anyOf": [scheduled, {"enum": ["off", False, None]}]}
