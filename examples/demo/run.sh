#!/usr/bin/env bash
# Classifies each picture in pictures/, whose file name is its true label. Exits 1 if any comes out wrong.
set -euo pipefail

if (($# == 0)); then
    echo "usage: $0 COMMAND...   (for example: $0 build/ulna)" >&2
    exit 2
fi
here=$(dirname "$0")

# Draws the 28 x 28 floats that end a .npy file, two rows to a line since characters are twice as tall as wide.
draw() {
    tail -c $((28 * 28 * 4)) "$1" | LC_ALL=C od -An -v -tf4 -w$((2 * 28 * 4)) | LC_ALL=C awk '{
        line = "    "
        for (x = 1; x <= 28; x++) line = line substr(" .:-=+*#%@", 1 + int(($x + $(x + 28)) * 4.99), 1)
        if (line ~ /[^ ]/) print line
    }'
}

pictures=("$here"/pictures/*.npy)
right=0
for picture in "${pictures[@]}"; do
    truth=$(basename "$picture" .npy | tr _ ' ')
    echo "== $picture: $truth"
    draw "$picture"
    output=$("$@" run "$here/fashion.tflite" -i "$picture" --labels "$here/labels.txt") || {
        echo "$0: '$*' failed on $picture with status $?" >&2
        exit 1
    }
    printf '%s\n\n' "$output"
    best=$(sed -n 's/^ *1\. \(.*\) (class [0-9]*).*/\1/p' <<<"$output")
    if [[ ${best,,} == "$truth" ]]; then
        right=$((right + 1))
    else
        echo "$0: $picture shows '$truth', but the top class is '$best'" >&2
    fi
done

echo "$right of ${#pictures[@]} pictures classified correctly"
((right == ${#pictures[@]}))
