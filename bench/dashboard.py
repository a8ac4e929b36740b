"""Draw docs/dashboard.png from a server that has been sent made-up mail.

PYTHONPATH=tests python -m bench.dashboard [FILE]
"""

import math
import random
import sys
from datetime import UTC, datetime

from integration.abuse_site import DAY, ENFORCE, HOUR, THURSDAY, WEEK, Site, people
from integration.browser import chromium
from integration.clients import GTUBE, HAM, SPAM, spamd, spamd_request
from integration.harness import TOKEN

from bench.letters import ENGLISH
from support import mail
from tests.conftest import pytest_configure as keep_off_the_resolver

SHOP, NOW = "news@bakery.example", THURSDAY + 5 * WEEK + 5 * DAY + 2.2 * HOUR
NETWORKS = ("192.0.2.7", "198.51.100.9", "203.0.113.5", "2001:db8:7::25")


def send_history(site: Site, rng: random.Random) -> None:
    readers = people("reader", 700)
    for now in range(int(THURSDAY), int(NOW - HOUR), HOUR):
        site.set_clock(now)
        if (now - THURSDAY) % WEEK < 2 * HOUR:
            site.send(SHOP, readers[now // HOUR % 2 :: 2])
        elif 7 <= now // HOUR % 24 <= 18:
            site.send(SHOP, rng.sample(readers, rng.randint(8, 45)))
    site.admin("/event", account=SHOP, event="password_reset", by="webmail")


def send_last_day(site: Site, rng: random.Random) -> None:
    for now in range(int(NOW - DAY), int(NOW), 900):
        site.set_clock(now)
        for _ in range(
            round(rng.uniform(0.7, 1.3) * (9 - 6 * math.cos((now / HOUR - 2) * math.tau / 24)))
        ):
            (raw,) = rng.choices([HAM, SPAM, GTUBE], [80, 17, 3])
            session = {
                "Queue-Id": f"{rng.getrandbits(40):010X}",
                "Rcpt": f"{rng.random()}@a.example",
            }
            if raw is HAM and rng.random() < 0.3:
                session["User"] = rng.choice(["ana", "bo", "orders"]) + "@bakery.example"
            else:
                session["IP"] = rng.choice(NETWORKS)
            site.request("/v1/scan", raw, session)
    for batch in range(9):
        session = [("User", SHOP), ("Queue-Id", "4F1C2A9E07")]
        session += [("Rcpt", each) for each in people(f"victim{batch}-", 30)]
        fields = "".join(f"{name}: {value}\r\n" for name, value in session).encode()
        spamd(site, spamd_request(b"CHECK", mail(ENGLISH), fields).replace(b"SPAMC", b"RSPAMC", 1))


def main() -> None:
    keep_off_the_resolver()
    rng = random.Random(1)
    caps = [{"name": "orders@bakery.example", "per_day": 40}]
    with Site(stages=ENFORCE | {"caps": "warn"}, accounts=caps) as site, chromium() as browser:
        send_history(site, rng)
        send_last_day(site, rng)
        page = browser.new_page(viewport={"width": 1280, "height": 900}, timezone_id="UTC")
        page.clock.set_fixed_time(datetime.fromtimestamp(NOW, UTC))
        page.goto(f"http://127.0.0.1:{site.http}/dashboard")
        page.fill("#token", TOKEN)
        page.keyboard.press("Enter")
        page.fill("#message", SPAM.decode())
        page.locator("#message").evaluate("box => box.scrollTop = 0")
        page.click("#explain button")
        page.wait_for_selector("#points li")
        page.wait_for_selector("#account svg")
        page.screenshot(path=sys.argv[1] if sys.argv[1:] else "docs/dashboard.png", full_page=True)


if __name__ == "__main__":
    main()
