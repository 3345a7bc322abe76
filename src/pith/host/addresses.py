"""Which addresses are on the open internet. Nothing here looks a name up or makes a connection."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Literal

Scope = Literal["public", "loopback", "private", "link-local"]

# IPv6 addresses that end in the IPv4 address to which they lead: mapped, compatible and NAT64.
_IPV4_EMBEDDING = ("::ffff:0:0/96", "::/96", "64:ff9b::/96")
# Cloud metadata services outside 169.254.0.0/16. They hand out credentials just as those inside it do.
_METADATA = ("fd00:ec2::254", "fd20:ce::254", "100.100.100.200", "168.63.129.16", "192.0.0.192")


def scope(host: str) -> Scope:
    """The scope of an address or of `localhost`. Any other name is public until it is resolved."""
    host = host.lower().strip("[]").rstrip(".")
    if host == "localhost" or host.endswith(".localhost"):
        return "loopback"
    if (address := literal(host)) is None:
        return "public"
    if isinstance(address, IPv6Address) and not address.is_loopback:
        address = _embedded_ipv4(address) or address
    if address.is_loopback or address.is_unspecified:
        return "loopback"
    if address.is_link_local or str(address) in _METADATA:
        return "link-local"
    site_local = isinstance(address, IPv6Address) and address.is_site_local
    if address.is_global and not (address.is_multicast or address.is_reserved or site_local):
        return "public"
    return "private"


def literal(host: str) -> IPv4Address | IPv6Address | None:
    """The address that a host stands for, also in old forms such as `0x7f.1`. None for a name."""
    try:
        return ip_address(host.partition("%")[0])
    except ValueError:
        pass
    try:
        return IPv4Address(socket.inet_aton(host))
    except (OSError, ValueError):
        return None


def _embedded_ipv4(address: IPv6Address) -> IPv4Address | None:
    if any(address in ip_network(network) for network in _IPV4_EMBEDDING):
        return IPv4Address(address.packed[-4:])
    return address.sixtofour
