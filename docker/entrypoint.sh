#!/bin/sh
# numba reads a cache only from a folder that it can also write, which a read-only root is not.
cp -R /opt/kernels/. "$NUMBA_CACHE_DIR" ||
    echo "Compiling the kernels anew. Mount a tmpfs on /tmp to start faster." >&2
exec followspot "$@"
