#!/bin/sh
# usage: assemble.sh [DYGRAPHS LICENCE]
# Prints the page up to where its data begin: start.html, the style sheet and the scripts.
set -eu
here=$(dirname "$0")

cat "$here/start.html"
printf '<style>\n'
cat "$here/style.css"
printf '</style>\n'
if [ $# = 2 ]; then
    printf '<script type="text/plain" id="licence">\n'
    cat "$2"
    printf '</script>\n<script>\n'
    grep -v '^//# sourceMappingURL' "$1"
    printf '\n</script>\n'
else
    echo 'The page will have no line charts: `make setup-build` installs dygraphs.' >&2
fi
printf '<script>\n"use strict";\n'
cat "$here/words.js" # the others' tables name its functions
for script in "$here"/*.js; do
    [ "$script" = "$here/words.js" ] || cat "$script"
done
printf '</script>\n'
