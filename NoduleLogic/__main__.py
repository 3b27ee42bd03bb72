import sys

from NoduleLogic.jobs.cli import main

if __name__ == "__main__":
    sys.exit(main())
