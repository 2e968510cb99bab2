#!/bin/sh
# Track through a server with nothing but curl. Prints one line of JSON for each later frame.
#
#     examples/curl.sh http://127.0.0.1:8000 60,80,40,48 frames/*.jpg
set -eu
url=$1 box=$2 first=$3
shift 3

call() { curl --silent --show-error --fail-with-body "$@"; }

created=$(call --form "box=$box" --form "image=@-;filename=first" "$url/sessions" <"$first") ||
    { echo "$created" >&2; exit 1; }
id=$(echo "$created" | sed -E 's/.*"id": ?"([^"]+)".*/\1/')
trap 'call --request DELETE "$url/sessions/$id"' EXIT

for frame in "$@"; do
    call --header "Content-Type: application/octet-stream" --data-binary "@$frame" \
        "$url/sessions/$id/frames"
    echo
done
