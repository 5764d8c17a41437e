"""``python -m dirigram``."""

from dirigram.cli import main

if __name__ == "__main__":
    main()
