"""`python -m sonosynth`, for where the command is not on the path."""

import sys

from sonosynth.cli.main import main

sys.exit(main())
