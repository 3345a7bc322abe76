import os
from base64 import b64decode
from io import BytesIO

import pytest
from PIL import Image

from pith.ui.terminal import pictures
from support.pictures import png
from support.terminal import ctrl, pasted

NAME = "Shot (1) at 7.15\u202fPM.png"


def sent_pixels(request):
    urls = [part["image_url"]["url"] for part in request["messages"][-1]["content"] if part["type"] == "image_url"]
    return [Image.open(BytesIO(b64decode(url.partition(",")[2]))).getpixel((0, 0)) for url in urls]


def test_a_picture_is_pasted_or_dropped(pith, home, server):
    home.put({"bin/xclip": '#!/bin/sh\ncat "$HOME/clipboard"', "clipboard": "only words", NAME: png()})
    (home / "bin/xclip").chmod(0o755)
    terminal = pith("Red.", "Fine.", PATH=f"{home / 'bin'}:{os.environ['PATH']}", DISPLAY=":99", WAYLAND_DISPLAY="")
    terminal.type(ctrl("v"))
    terminal.expect("There is no picture on the clipboard.")
    Image.new("RGB", (1, 1), "blue").save(home / "clipboard", "PNG")
    terminal.type("Compare" + ctrl("v"))
    terminal.expect("Compare [picture 1]")
    terminal.type(pasted(f"{home.path}/Shot\\ \\(1\\)\\ at\\ 7.15\u202fPM.png "))
    terminal.expect("Compare [picture 1] [picture 2]")
    terminal.command(f"and '{home / NAME}'.", "Red.")
    assert sent_pixels(server.requests[-1]) == [(0, 0, 255), (255, 0, 0)]
    terminal.ready()
    terminal.command(f"'{home / NAME}' again", "Fine.")
    assert sent_pixels(server.requests[-1]) == [(255, 0, 0)]
    terminal.ready()
    terminal.type("!file " + pasted(f"'{home / NAME}'"))
    terminal.expect("!file '/")


@pytest.mark.parametrize("form", ["{path}", "'{path}' ", '"{path}"', "{url}\r\n", "~/{name}"])
def test_the_forms_of_a_dropped_path(home, form):
    home.put({NAME: png()})
    assert pictures.dropped(form.format(path=home / NAME, url=(home / NAME).as_uri(), name=NAME)) == [home / NAME]


@pytest.mark.parametrize(
    "form", ["see {0}/a.png", "{0}/text.png", "{0}/gone.png", "{0}/a.png it's", "/\0", "/" * 9000, ""]
)
def test_any_other_paste_stays_text(home, form):
    home.put({"a.png": png(), "text.png": "words"})
    assert pictures.dropped(form.format(home.path)) == []
