"""`linkprob compare`, from a checkout."""

import sys

from linkprob.cli import main

if __name__ == "__main__":
    main(["compare", *sys.argv[1:]])
