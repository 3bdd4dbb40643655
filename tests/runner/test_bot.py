"""A runner whose bot is away."""

import json
import threading
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import pytest

from plangate.protocol.messages import Finished, Planned
from plangate.runner import bot_client, identity_token
from plangate.runner.bot_client import Bot, BotError, Refused
from plangate.runner.run_job import _report
from plangate.terraform.report import Outcome, Report
from tests.fake_github.stamps import clock
from tests.runner.servers import serving
from tests.support.infra import APP

PAGE = "text/html", "<h1>Starting</h1>"
FINISHED = Finished(plan="p", applied=True)


class Clock(threading.Event):
    """A job that is not cancelled, and whose pauses take no time."""

    now = 0

    def wait(self, seconds):
        self.now += seconds


@pytest.fixture
def line(monkeypatch):
    """A runner's `bot` behind a proxy, which gives `answer(seconds)` or, for None, hangs up."""
    line = SimpleNamespace(clock=Clock(), answer=lambda _: (204, "", ""))
    monkeypatch.setattr(bot_client, "time", SimpleNamespace(monotonic=lambda: line.clock.now))
    monkeypatch.setattr(identity_token, "token", lambda env, audience: "token")

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            if answer := line.answer(line.clock.now):
                self.send_response(answer[0])
                self.send_header("Content-Type", answer[1])
                self.end_headers()
                self.wfile.write(answer[2].encode())

    with serving(Handler) as address:
        line.bot = Bot(f"http://{address}", "job", 0, {}, line.clock)
        yield line


def test_p6_a_call_outlasts_minutes_of_whatever_a_proxy_says_for_a_bot_that_is_down(line):
    line.bot.tell("start", None)
    minutes = [None, (502, *PAGE), (404, "text/plain", "404 page not found"), (403, *PAGE), (200, *PAGE)]
    line.answer = lambda now: minutes[int(now // 120)] if now < 600 else (204, "", "")
    line.bot.tell("finish", FINISHED)
    assert line.clock.now >= 600

    line.answer = lambda _: None
    with pytest.raises(BotError, match="did not reach"):
        line.bot.tell("finish", FINISHED)


def test_a_wrong_address_and_the_bots_own_refusal_are_not_waited_out(line):
    line.answer = lambda _: (404, *PAGE)
    with pytest.raises(Refused, match="answered 404"):
        line.bot.tell("assignment", None)
    line.bot.answered.set()
    line.answer = lambda _: (404, "application/json", json.dumps({"error": "No such job."}))
    with pytest.raises(Refused, match="No such job"):
        line.bot.tell("finish", FINISHED)
    assert line.clock.now == 0


def test_a_refused_report_is_replaced_by_one_that_says_why():
    told = []

    def tell(_, planned):
        told.append(planned.report)
        if len(told) == 1:
            raise Refused("It is too large.", 413)

    report = Report(outcome=Outcome.CHANGES, terragrunt="1.0.6")
    assert not _report(SimpleNamespace(tell=tell), Planned(plan="p", report=report))
    assert (told[1].terragrunt, told[1].errors[0].summary) == ("1.0.6", "It is too large.")


async def test_p6_an_apply_that_ends_while_the_bot_is_down_for_minutes_gets_its_receipt(infra):
    world = infra.world
    reached, go = world.directory / "reached", world.directory / "go"
    waits = {"local-exec": {"command": f"touch {reached}; until test -e {go}; do sleep 0.05; done"}}
    slow = {"resource": {"terraform_data": {"slow": {"provisioner": waits}}}}
    await infra.push({f"{APP}/slow.tf.json": json.dumps(slow)})
    await infra.press(infra.apply_check(), "Apply")
    infra.repo.runs[-1].approve(by="reviewer")
    await world.until(reached.exists)
    await world.stop_bot()
    go.touch()
    await world.until(lambda: "`finish` did not reach" in world.github.runners.jobs[-1].log)
    clock.ahead += 600
    await world.start_bot()
    await world.settle()
    assert infra.apply_check().conclusion == "success"
    assert world.github.runners.jobs[-1].conclusion == "success"
