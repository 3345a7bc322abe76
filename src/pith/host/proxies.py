"""Which proxy the usual variables name for an address."""

from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass


def proxy_for(url: str) -> str | None:
    """In a form that httpx2 takes. Left to itself, it fails on a `socks://` proxy even where it would not use it."""
    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    for entry in map(str.strip, proxies.get("no", "").split(",")):  # the forms that urllib does not know
        with suppress(ValueError):
            if entry in ("*", f"{parts.scheme}://{parts.netloc}") or _is_within(parts.hostname or "", entry):
                return None
    scheme, _, rest = proxy.rpartition("://")
    return f"{'socks5' if scheme == 'socks' else scheme or 'http'}://{rest}"  # desktops write socks:// for SOCKS5


def _is_within(host: str, entry: str) -> bool:
    if entry.startswith("*."):
        return host.endswith(entry[1:])
    return ip_address(host) in ip_network(entry, strict=False)
