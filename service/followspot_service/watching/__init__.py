"""Results, changes and pictures, from a session's owner to watchers on any replica."""
