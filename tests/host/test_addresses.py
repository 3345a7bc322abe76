"""The address rule, as a pure function. Nothing here makes a connection."""

from ipaddress import IPv4Address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pith import ToolError
from pith.host.addresses import scope
from pith.plugins.web.hosts import host_of, parse_url

SCOPES = {
    "public": "example.com localhost.example.com 127.0.0.1.example.com 8.8.8.8 172.32.0.1 2606:4700::1 ::ffff:8.8.8.8",
    "loopback": "localhost LOCALHOST. app.localhost 127.0.0.1 127.9.9.9 ::1 [::1] 0.0.0.0 :: 0 127.1 2130706433 "
    "0x7f000001 0177.0.0.1 ::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1::",
    "private": "10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 fd12::1 fec0::1 224.0.0.1 ff02::1 255.255.255.255",
    "link-local": "169.254.0.7 fe80::1 fe80::1%eth0 ::ffff:169.254.0.7 fd00:ec2::254",
}


@pytest.mark.parametrize("wanted", SCOPES)
def test_scope(wanted):
    assert {host: scope(host) for host in SCOPES[wanted].split()} == dict.fromkeys(SCOPES[wanted].split(), wanted)


@given(st.integers(2, 2**32 - 1))
def test_no_other_spelling_changes_an_addresses_scope(number):
    address = IPv4Address(number)
    spellings = (str(number), hex(number), f"::ffff:{address}", f"64:ff9b::{address}", f"{address}.")
    assert {scope(spelling) for spelling in spellings} == {scope(str(address))}


@pytest.mark.parametrize(
    ("text", "url", "host"),
    [
        ("Example.com/a b", "https://example.com/a%20b", "example.com"),
        ("localhost:3000", "http://localhost:3000", "localhost"),
        (" <https://example.com./x> ", "https://example.com./x", "example.com"),
        ("https://example.com@example.org/", "https://example.com@example.org/", "example.org"),
        ("http://bücher.example", "http://xn--bcher-kva.example", "xn--bcher-kva.example"),
        ("http://0x7f.1:81", "http://0x7f.1:81", "127.0.0.1"),
        ("example.com/?next=https://example.org", "https://example.com/?next=https://example.org", "example.com"),
    ],
)
def test_the_host_that_is_asked_about_is_the_one_in_the_address(text, url, host):
    assert (str(parse_url(text)), host_of(parse_url(text))) == (url, host)


@pytest.mark.parametrize(
    "text",
    ["", "file:///etc/hosts", "ftp://example.com", "./a.html", "http://", "http://a:99999", "javascript:x()", "a b"],
)
def test_other_things_are_no_web_addresses(text):
    with pytest.raises(ToolError, match="not an http or https address"):
        parse_url(text)
