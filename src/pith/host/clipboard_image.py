"""A program that prints the clipboard's picture as PNG. Pillow asks osascript, wl-paste or xclip for it."""

import sys

from pith.host.files import images


def main() -> None:
    from PIL import Image, ImageGrab, UnidentifiedImageError

    try:
        picture = ImageGrab.grabclipboard()
    except NotImplementedError:
        sys.exit("Pasting a picture needs wl-clipboard or xclip. Or drag its file here.")
    except UnidentifiedImageError:  # xclip gives text, whichever type is asked for
        picture = None
    except OSError as error:
        sys.exit(f"Cannot read the clipboard: {' '.join(str(error).split())}")
    if not isinstance(picture, Image.Image):
        sys.exit("There is no picture on the clipboard.")
    picture = picture.convert("RGBA") if picture.mode == "CMYK" else picture
    picture.thumbnail((images.LONGEST_SIDE, images.LONGEST_SIDE))
    picture.save(sys.stdout.buffer, "PNG")


if __name__ == "__main__":
    main()
