"""From a message's payload to the pixels that each tracker needs."""
