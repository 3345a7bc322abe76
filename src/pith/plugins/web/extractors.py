"""The child process that turns a web page into text."""

import re

from pith.host import parsing


def from_html(data: bytes, url: str) -> str:
    import trafilatura
    from lxml.html import HTMLParser, document_fromstring  # type: ignore[import-untyped]

    if not (html := data.decode()).strip():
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
    text = text if not title or title in text[:500] else f"Title: {title}\n\n{text}"
    return re.sub(r"\n{3,}", "\n\n", text)[: parsing.MAX_TEXT]


if __name__ == "__main__":
    parsing.serve(from_html)
