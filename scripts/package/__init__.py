"""Installs gpushim, and makes its archive and its wheel."""

import sys

if sys.hexversion < 0x030A0000:
    sys.exit("error: installing gpushim needs Python 3.10 or later; make takes one as PYTHON=")
