"""The child process of `extraction`: an address and a document on stdin, its text on stdout."""

import json
import re
import resource
import sys
from contextlib import suppress
from io import BytesIO

CPU_SECONDS = 60  # in case pith is killed while it waits
MEMORY = 2 << 30
MAX_TEXT = 5_000_000  # characters


def from_html(html: str, url: str) -> str:
    import trafilatura
    from lxml.html import HTMLParser, document_fromstring  # type: ignore[import-untyped]

    if not html.strip():
        return ""
    tree = document_fromstring(html.encode(), HTMLParser(encoding="utf-8", remove_comments=True))
    tree.make_links_absolute(url, handle_failures="ignore")
    for link in tree.findall(".//a[@href]"):
        if link.get("href").partition("#")[0] == url.partition("#")[0]:  # within the page: tokens for nothing
            if link.text_content().strip() in ("¶", "#", "§"):
                link.drop_tree()
            else:
                link.drop_tag()
    title = " ".join((tree.findtext("head/title") or "").split())
    text = trafilatura.extract(tree, url=url, output_format="markdown", include_links=True, favor_recall=True)
    text = text or trafilatura.html2txt(html)
    return text if not title or title in text[:500] else f"Title: {title}\n\n{text}"


def from_pdf(data: bytes) -> str:
    from pypdf import PdfReader

    pages = [page.extract_text().strip() for page in PdfReader(BytesIO(data)).pages]
    if not any(pages):
        raise SystemExit("it holds no text, only pictures of pages")
    return "\n\n".join(f"## PDF page {number}\n\n{text}" for number, text in enumerate(pages, 1))


if __name__ == "__main__":
    for limit, most in ((resource.RLIMIT_CPU, CPU_SECONDS), (resource.RLIMIT_AS, MEMORY)):
        with suppress(ValueError, OSError):
            resource.setrlimit(limit, (most, most))
    url, data = json.loads(sys.stdin.buffer.readline()), sys.stdin.buffer.read()
    text = from_pdf(data) if sys.argv[1] == "pdf" else from_html(data.decode(), url)
    sys.stdout.buffer.write(re.sub(r"\n{3,}", "\n\n", text)[:MAX_TEXT].encode(errors="replace"))
