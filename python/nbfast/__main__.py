"""``python -m nbfast``."""

from .cli import main

main()
