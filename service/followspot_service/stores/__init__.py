"""Where sessions live while no replica holds them, and who may write them."""

from followspot_service.stores.base import Store
from followspot_service.stores.memory import MemoryStore


def open_store(url: str, lease_s: float) -> Store:
    if url == "memory":
        return MemoryStore(lease_s)
    from followspot_service.stores.valkey import ValkeyStore  # its client is slow to import

    return ValkeyStore(url, lease_s)
