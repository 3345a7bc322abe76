import random
from base64 import b64decode
from io import BytesIO

import pytest
from PIL import Image
from pypdf import PdfWriter

from pith.host.files import images
from pith.testing import call
from support.pictures import pdf, png


def test_a_pdf_is_read_by_pages(cli, work, server):
    work.put({"report.pdf": pdf("first " * 300, "second " * 300, "", "fourth")})
    reads = call("read", path="report.pdf"), call("read", path="report.pdf", offset=3)
    cli.run(*reads, flags=["--set", "output_limit=3000"])
    start, rest = server.last_message(1), server.last_message(2)
    assert start.startswith("## PDF page 1\n\nfirst first") and "second" not in start and "offset=2" in start
    assert rest.startswith("## PDF page 3\n\n[No text") and "fourth\n\n[Page 4 of 4." in rest and "go on" not in rest


def test_a_pdf_that_cannot_be_read_or_edited_says_why(trial, work):
    locked = PdfWriter(clone_from=BytesIO(pdf("Secret")))
    locked.encrypt("password")
    locked.write(work / "locked.pdf")
    work.put({"a.pdf": pdf("Words"), "cut.pdf": pdf("Words")[:200]})
    t = trial()
    reads = call("read", path="locked.pdf"), call("read", path="cut.pdf"), call("read", path="a.pdf", offset=2)
    t.run(*reads, call("edit", path="a.pdf", old_string="Words", new_string="Other words"))
    for result, cause in zip(t.results, ["needs a password", "damaged", "no page 2", "is a PDF"], strict=True):
        assert result.status == "error" and cause in result.text
    assert (work / "a.pdf").read_bytes() == pdf("Words")


def encoded(picture, kind, **options):
    picture.save(saved := BytesIO(), kind, **options)
    return saved.getvalue()


def opened(image):
    assert len(image.base64) <= 5_000_000
    picture = Image.open(BytesIO(b64decode(image.base64)))
    assert picture.get_format_mimetype() == image.media_type
    return picture


def test_the_command_scales_down_an_attached_image(cli, work, server):
    work.put({"wide.png": encoded(Image.new("RGB", (4000, 100)), "PNG")})
    cli.run(task="Describe @wide.png")
    _, sent = server.last_message(0)
    assert Image.open(BytesIO(b64decode(sent["image_url"]["url"].partition(",")[2]))).size == (2000, 50)


def test_a_large_image_is_scaled_down(trial, work):
    noise = Image.frombytes("RGB", (1300, 1100), random.Random(1).randbytes(1300 * 1100 * 3))
    work.put(
        {"heavy.png": encoded(noise, "PNG"), "wide.png": encoded(Image.new("RGB", (4000, 100)), "PNG"), "a.png": png()}
    )
    t = trial()
    t.agent.model.info.vision = True
    t.run(*(call("read", path=name) for name in ("heavy.png", "wide.png", "a.png")))
    heavy, wide, small = (result.images[0] for result in t.results)
    assert (opened(heavy).size, opened(wide).size, b64decode(small.base64)) == ((1300, 1100), (2000, 50), png())


def test_a_photograph_is_turned_upright():
    exif = Image.Exif()
    exif[0x0112] = 6  # the camera was held on its side
    assert opened(images.from_bytes(encoded(Image.new("RGB", (4000, 100)), "JPEG", exif=exif))).size == (50, 2000)


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "seen"),
    [
        ("I;16", 128 * 256, "PNG", (128, 128, 128, 255)),
        ("RGBA", (0, 0, 0, 0), "WEBP", (0, 0, 0, 0)),
        ("P", (255, 0, 0), "GIF", (255, 0, 0, 255)),
        ("CMYK", (0, 0, 0, 0), "JPEG", (255, 255, 255, 255)),
    ],
)
def test_scaling_keeps_the_colours(mode, colour, kind, seen):
    picture = opened(images.from_bytes(encoded(Image.new(mode, (2500, 10), colour), kind)))
    assert (picture.width, picture.convert("RGBA").getpixel((5, 5))) == (2000, seen)
