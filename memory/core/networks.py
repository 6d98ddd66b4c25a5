"""Parses IP addresses, and checks them against lists of networks."""

import ipaddress
from collections.abc import Iterable

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
Network = ipaddress.IPv4Network | ipaddress.IPv6Network


def parse_address(text: str) -> Address | None:
    """Parse an IP address, or return None if it is invalid. An IPv4-mapped IPv6 address is returned as IPv4."""
    try:
        address = ipaddress.ip_address(text.strip().partition("%")[0])
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def is_within(address: Address | None, networks: Iterable[Network]) -> bool:
    return address is not None and any(address in network for network in networks)


def is_public_or_within(text: str, networks: Iterable[Network]) -> bool:
    """Return whether the text is a public IP address, or one in these networks."""
    address = parse_address(text)
    return address is not None and (address.is_global or is_within(address, networks))
