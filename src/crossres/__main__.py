import sys

from crossres.cli import main

if __name__ == "__main__":
    sys.exit(main())
