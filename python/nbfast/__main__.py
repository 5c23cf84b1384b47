"""``python -m nbfast``."""

from nbfast.cli import main

main()
