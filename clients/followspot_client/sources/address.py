"""Addresses as they may be shown."""

from urllib.parse import urlsplit


def public_name(address: str) -> str:
    """Only the scheme, host and port: cameras take passwords in the path and the query too."""
    scheme = address.partition("://")[0]
    try:
        parts = urlsplit(address)
    except ValueError:
        return f"{scheme}://…"
    # An unescaped "/", "?" or "#" in a password puts a piece of it where the host belongs.
    if "@" in parts.path + parts.query + parts.fragment:
        return f"{scheme}://…"
    return f"{scheme}://{parts.netloc.rpartition('@')[2]}"
