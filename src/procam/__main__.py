"""`python -m procam`, the same as the `procam` command."""

from procam.cli import main

if __name__ == "__main__":
    main()
