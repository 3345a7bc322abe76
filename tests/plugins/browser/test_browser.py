import asyncio
import base64
import os
import re
import shutil
import signal
import subprocess
from importlib.util import find_spec

import pytest

from pith.host import installing
from pith.host.addresses import scope
from pith.plugins import browser as tool
from pith.plugins.browser import aria
from pith.plugins.web import hosts
from pith.testing import call
from support.harness import PYTHON, need, wait_for
from support.sites import User

DEV_SERVER = r'''
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

FORM = """<title>Sign up</title><h1>Sign up</h1><form method=post>
<label>Name <input name=name required></label>
<label>Plan <select name=plan><option>free<option>pro</select></label>
<label><input type=checkbox name=terms> I agree</label><button>Send</button></form>"""

class Handler(BaseHTTPRequestHandler):
    def answer(self, html):
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(html.encode())

    def do_GET(self):
        self.answer(FORM)

    def do_POST(self):
        form = {k: v[0] for k, v in parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode()).items()}
        self.answer("<p>Welcome <b>{name}</b> to plan {plan}, terms {terms}.</p>".format(**form))

server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(f"Serving on http://127.0.0.1:{server.server_port}/")
server.serve_forever()
'''


@pytest.fixture
def real():
    need(find_spec("playwright") and any(map(shutil.which, tool.PROGRAMS)), "Chromium: run scripts/parts/chromium")


def browser(action, **arguments):
    return call("browser", action=action, **arguments)


def newest(pattern, request):
    return next(found for message in reversed(request.messages) if (found := re.search(pattern, message.text)))


def on(label, action="click", **arguments):
    """A step that finds its reference as a model would, in the newest outline."""
    return lambda request: browser(action, ref=newest(rf"\[(\w+)\] .*{label}", request)[1], **arguments)


@pytest.mark.full
def test_a_dev_servers_form_is_filled_and_the_result_kept_as_evidence(real, trial, work):
    work.put({"serve.py": DEV_SERVER})
    welcome = "Welcome Zoë to plan pro, terms on."

    def address(request):
        return newest(r"Serving on (\S+)", request)[1]

    t = trial()
    t.run(
        call("bash", command=f"{PYTHON} serve.py", background=True),
        call("job", action="wait", pattern=r"Serving on \S+/"),
        lambda request: browser("open", url=address(request)),
        on('textbox "Name"', "type", text="Zoë"),
        on('combobox "Plan"', "select", text="pro"),
        on('checkbox "I agree"'),
        on('button "Send"'),
        lambda request: call("evidence", snippet=welcome, source=address(request)),
        lambda request: call("evidence", snippet="Welcome Mallory to plan pro.", source=address(request)),
        call("job", action="stop"),
    )
    assert [result.status for result in t.results] == ["ok"] * 8 + ["error", "ok"]
    assert 'checkbox "I agree" (checked)' in t.results[5].text and t.results[5].text.count("I agree") == 1
    assert f"- {welcome}" in t.results[6].text
    assert '"POST / HTTP/1.1" 200' in t.results[9].text


@pytest.mark.full
def test_console_screenshot_extract_dialogs_and_tabs(real, trial, site):
    site.page("/next", f"<title>Next</title><article><h1>Guide</h1><p>{'A sentence of the guide. ' * 40}</p></article>")
    start = site.page(
        "/",
        """<script>console.error("bad-4417"); missing()</script><a href=/next target=_blank>Guide</a>
        <button onclick="if (confirm('Sure?')) this.textContent = 'Deleted'">Delete</button>
        <button disabled>Locked</button> <input aria-label=Find onkeydown="document.title = event.key">""",
    )
    t = trial()
    t.model.info.vision = True
    t.run(
        *(browser("open", url=start), browser("console"), browser("screenshot"), on("Delete")),
        *(on("Find", "press", text="enter"), browser("click", ref="e999"), on("Locked")),
        *(on("Guide"), browser("extract"), browser("back"), browser("close"), browser("look")),
    )
    opened, console, _, deleted, pressed, stale, locked, tab, extracted, back, _, closed = (r.text for r in t.results)
    assert "errors or warnings: 2" in opened
    assert "bad-4417" in console and "missing is not defined" in console
    assert base64.b64decode(t.results[2].images[0].base64).startswith(b"\xff\xd8")
    assert "accepted: Sure?" in deleted and 'button "Deleted"' in deleted
    assert "Title: Enter" in pressed
    assert "is e999 now" in stale and "not enabled" in locked
    assert f"from {site.url}/next;" in tab and "# Guide" in extracted
    assert "Deleted" in back and "No page is open" in closed


@pytest.mark.full
def test_frames_things_without_a_role_and_downloads(real, trial, site):
    site.page("/frame", """<button onclick="this.innerText = 'Paid'">Pay</button>""")
    html = "<details><summary>More</summary>Folded</details><div contenteditable>Draft</div><p>Twice<p>Twice"
    t = trial()
    t.run(
        *(browser("open", url=site.page("/", f"{html}<iframe src=/frame></iframe>")), on("Pay")),
        *(browser("click", ref="More"), browser("type", ref="Draft", text="Final"), browser("click", ref="Twice")),
        browser("open", url=site.page("/a.zip", b"PK\0\0", "application/zip")),
    )
    assert "Folded" not in t.results[0].text
    assert all(words in t.results[3].text for words in ("Paid", "Folded", "Final"))
    assert "No single element" in t.results[4].text and "is a file to download" in t.results[5].text


@pytest.mark.full
def test_scrolling_pages_the_outline_and_loads_more(real, trial, site):
    rows = "".join(f"<p>Row {number} of the list</p>" for number in range(70))
    lazy = "onscroll = () => { if (scrollY + innerHeight >= document.body.scrollHeight - 50) more.innerText = 'Lazy' }"
    t = trial(output_limit=2000)
    url = site.page("/", f"<!doctype html>{rows}<p id=more></p><script>{lazy}</script>")
    t.run(browser("open", url=url), browser("scroll"), browser("scroll", text="down"), browser("scroll", text="up"))
    first, second, third, fourth = (result.text for result in t.results)
    assert "Row 0 " in first and "Row 69 " not in first and "page 1 of 2" in first
    assert "Row 69 " in second and "Lazy" in third and "Row 0 " in fourth


@pytest.mark.full
def test_redirects_parts_and_sockets_reach_no_further_address_without_consent(real, trial, sites):
    site, other = sites(), sites()
    parts = f"<img src={other.url}/i><iframe src={other.url}/f></iframe><script>fetch('{other.url}/x')"
    parts += f"; new WebSocket('ws://127.0.0.1:{other.port}/w')</script><h1>Parts</h1>"
    user = User("yes", "no", "yes", "no", "yes", "yes")
    t = trial(yes=False, on_question=user)
    away = site.redirect("/away", other.page("/there", "<h1>There</h1>"))
    t.run(browser("open", url=site.page("/parts", parts)), browser("open", url=away))
    assert other.asked == [] and len(user.questions) == 4
    assert f"not loaded, as refused or unreachable: 127.0.0.1:{other.port}" in t.results[0].text
    assert t.results[1].status == "error" and f"{other.url}/there" in user.questions[3].detail
    t.run(browser("open", url=away))
    assert 'heading "There"' in t.results[2].text


@pytest.mark.full
def test_a_public_page_loads_public_parts_unasked_but_nothing_private(real, trial, sites, names, monkeypatch):
    # Here 127.0.0.1 plays the open internet, and `localhost` this machine.
    monkeypatch.setattr(hosts, "scope", lambda host: "public" if host == "127.0.0.1" else scope(host))
    site, cdn, ads, mine = sites(), sites(), sites(), sites()
    names |= dict.fromkeys(("site.test", "cdn.test", "ads.test"), "127.0.0.1")
    parts = (f"cdn.test:{cdn.port}", f"ads.test:{ads.port}", f"localhost:{mine.port}")
    site.page("/", "".join(f"<img src=http://{part}/i>" for part in parts))
    user = User("yes")
    t = trial(yes=False, on_question=user, deny=["WebFetch(domain:ads.test)"])
    t.run(browser("open", url=f"http://site.test:{site.port}/"))
    assert (cdn.asked, ads.asked, mine.asked, len(user.questions)) == (["/i"], [], [], 1)


@pytest.mark.full
def test_a_click_needs_consent_and_names_its_target(real, trial, site):
    user = User("yes", "no")
    t = trial(yes=False, on_question=user)
    t.run(
        browser("open", url=site.page("/", "<a href=/buy>Buy now</a>")),
        browser("screenshot"),
        browser("look"),
        on("Buy"),
    )
    assert [result.status for result in t.results] == ["ok", "error", "ok", "denied"]
    assert "not known to see" in t.results[1].text
    assert 'click link "Buy now"' in user.questions[1].detail
    assert "/buy" not in site.asked


@pytest.mark.full
def test_it_survives_a_dead_server_an_interrupt_and_a_frozen_page(real, trial, site, sites, monkeypatch):
    from pith.plugins.browser import session

    (dead := sites()).close()
    frozen = site.page("/frozen", "<script>while (true);</script>")
    fine = site.page("/fine", "<h1>Fine</h1>")
    t = trial(browser("open", url=dead.url), browser("open", url=frozen))

    async def play():
        async with t.agent:
            turn = asyncio.create_task(t.agent.run_async("Go."))
            while "/frozen" not in site.asked:
                await asyncio.sleep(0.01)
            turn.cancel()
            await asyncio.wait([turn])
            with monkeypatch.context() as patch:
                patch.setattr(session, "FROZEN_SECONDS", 2)
                t.model.steps += [browser("look"), "done"]
                await t.agent.run_async("Look.")
            t.model.steps += [browser("open", url=fine), "done"]
            await t.agent.run_async("Again.")

    asyncio.run(play())
    assert "Is the server running?" in t.results[0].text
    assert "does not respond" in t.results[2].text
    assert 'heading "Fine"' in t.results[3].text


@pytest.mark.full
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_chromium_ends_with_pith(real, cli, server, site, ending):
    url = site.page("/", "<h1>Open</h1>")
    process = cli.start(browser("open", url=url), call("bash", command="sleep 600"))
    wait_for(lambda: len(server.requests) == 2, 90)
    listing = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,command="], text=True)
    rows = [line.split(None, 2) for line in listing.splitlines()]
    [driver] = [pid for pid, parent, command in rows if parent == str(process.pid) and "playwright" in command]
    [chromium] = [pid for pid, parent, _ in rows if parent == driver]
    os.killpg(process.pid, ending)  # the whole group, as a terminal does
    cli.finish(process)
    state = ["ps", "-o", "stat=", "-p", chromium]
    wait_for(lambda: subprocess.run(state, capture_output=True, text=True).stdout.strip()[:1] in ("", "Z"), 20)


def test_a_missing_part_unlists_it_and_names_the_cure(trial, monkeypatch):
    no_chromium = trial(profile="large", browser_path="/nowhere/chromium")
    no_chromium.run(browser("open", url="localhost"))
    monkeypatch.setattr(tool, "find_spec", lambda name: None)
    no_extra = trial(profile="large")
    no_extra.run(browser("open", url="localhost"))
    assert installing.package("chromium") in no_chromium.results[0].text
    assert "install 'playwright>=" in no_extra.results[0].text
    assert "browser" not in [spec.name for t in (no_chromium, no_extra) for spec in t.model.requests[0].tools]


def test_the_outline_drops_wrappers_and_keeps_references_only_on_what_can_be_used():
    link = {"role": "link", "name": "Home", "ref": "e3", "cursor": "pointer", "url": "/"}
    row = {"role": "row", "ref": "e6", "children": [{"role": "cell", "name": "size"}, {"role": "cell", "name": "10"}]}
    sentence = {"role": "paragraph", "ref": "e4", "children": ["It is", {"role": "strong", "text": "done"}]}
    tree = [{"role": "generic", "ref": "e1", "children": [link, sentence, {"role": "table", "children": [row]}]}]
    assert aria.outline(tree) == '- [e3] link "Home"\n- It is done\n- table\n - row: size | 10'
